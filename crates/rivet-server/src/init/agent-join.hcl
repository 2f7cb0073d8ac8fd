# For any further host. It needs this file, pki/server-ca.pem, and a token of its own:
#   rivet-server token create --config server.hcl > join-token
environment = "production"

# Without these two lines, /var/lib/rivet and /etc/rivet/facts.d are used.
state_dir = "agent-join-state"
facts_dir = "facts.d"

server {
  url     = @URL@
  ca_file = "pki/server-ca.pem"
}

attestation {
  verifier   = "join-token"
  type       = "join_token"
  token_file = "join-token"
}
