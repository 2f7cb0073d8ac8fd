test "the login message names the host" {
  facts = { host = { name = "web-01" }, os = { family = "debian" } }

  assert {
    condition     = startswith(catalog.file["/etc/motd.d/rivet"].content, "web-01 ")
    error_message = "The message must start with the host's name."
  }
}
