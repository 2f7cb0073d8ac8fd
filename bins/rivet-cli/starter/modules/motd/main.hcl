variable "path" {
  type = string
}

variable "contact" {
  type = string
}

file "motd" {
  path    = var.path
  mode    = "0644"
  content = templatefile("motd.tpl", { contact = var.contact })
}
