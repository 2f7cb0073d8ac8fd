authentication {
  type     = "gcp"
  audience = "https://rivet.example.com"
  projects = ["example-project"]
}
allow "managed-nodes" {
  principal    = "gcp:service-account:rivet-agent@example-project.iam.gserviceaccount.com"
  environments = ["production", "staging"]
}
