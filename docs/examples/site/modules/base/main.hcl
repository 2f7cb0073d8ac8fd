variable "role" {
  type = string
}

variable "packages" {
  type = set(string)
}

variable "sysctls" {
  type = map(string)
}

package "common" {
  for_each = var.packages
}

sysctl "tuning" {
  for_each = var.sysctls

  value = each.value
}

file "motd" {
  path    = "/etc/motd"
  mode    = "0644"
  content = <<-EOT
    ${facts.host.name}: ${var.role} in ${environment}
    Rivet manages this host, and undoes changes to the files that it manages.
  EOT
}
