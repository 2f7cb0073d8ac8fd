# Relative paths start at this file's folder. After a change, run
# `rivet-server check --config server.hcl`, then send the service SIGHUP.
listen = @LISTEN@

source {
  uri = @STORE@
}

tls {
  cert_file = "pki/server.pem"
  key_file  = "pki/server-key.pem"
}

authentication {
  type    = "mtls"
  ca_file = "pki/node-ca.pem"
}

# Admits every node that the node CA has certified. `principal` admits just one.
allow "nodes" {
  principal_prefix = "mtls:uri:urn:rivet:node:"
  environments     = ["production"]
}

# Remembers nodes, join tokens, revocations and reports. Replicas share a `postgres://` one.
state {
  uri = "sqlite:registry.db"
}

# Gives a short-lived certificate to a host that satisfies a verifier in manifests/.
attestation {
  manifests    = "manifests"
  ca_cert_file = "pki/attestation-ca.pem"
  ca_key_file  = "pki/attestation-ca-key.pem"
  audience     = @URL@
}

allow "joined" {
  principal    = "attested:join-token"
  environments = ["production"]
}
