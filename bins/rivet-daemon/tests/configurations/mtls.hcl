authentication {
  type     = "mtls"
  ca_file  = "/etc/rivet/pki/node-ca.pem"
  crl_file = "/etc/rivet/pki/node-crls.pem"
  trusted_extensions {
    role        = "1.3.6.1.4.1.55555.1"
    environment = "1.3.6.1.4.1.55555.2"
  }
}
allow "web-node" {
  principal    = "mtls:uri:urn:rivet:node:web-01"
  environments = ["production", "staging"]
}
