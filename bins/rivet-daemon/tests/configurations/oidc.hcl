authentication {
  type     = "oidc"
  issuer   = "https://identity.example.com"
  audience = "rivet"
  jwks_url = "https://identity.example.com/.well-known/jwks.json"
}
allow "workload" {
  principal    = "oidc:https://identity.example.com:rivet-agent"
  environments = ["production"]
}
