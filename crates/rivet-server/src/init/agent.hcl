# For the first node. It needs this file and the three that it names in pki/, and no other key.
environment = "production"

# Without these two lines, /var/lib/rivet and /etc/rivet/facts.d are used.
state_dir = "agent-state"
facts_dir = "facts.d"

server {
  url     = @URL@
  ca_file = "pki/server-ca.pem"
}

authentication {
  type      = "mtls"
  cert_file = "pki/node.pem"
  key_file  = "pki/node-key.pem"
}
