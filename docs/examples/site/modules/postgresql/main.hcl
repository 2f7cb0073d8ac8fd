variable "major" {
  type = number
}

variable "settings" {
  type = map(string)
}

variable "databases" {
  type = set(string)

  validation {
    condition     = alltrue([for name in var.databases : can(regex("^[a-z][a-z0-9_]*$", name))])
    error_message = "A database's name holds only lower-case letters, digits and underscores."
  }
}

variable "backup" {
  type = object({
    hour      = number
    directory = optional(string, "/var/backups/postgresql")
  })
}

locals {
  # A quarter of the memory, unless the data says otherwise.
  defaults = { shared_buffers = "${floor(facts.memory.total_bytes / 4 / 1048576)}MB" }
}

package "server" {
  name = "postgresql-${var.major}"
}

file "settings" {
  path       = "/etc/postgresql/${var.major}/main/conf.d/rivet.conf"
  mode       = "0644"
  content    = templatefile("rivet.conf.tpl", { settings = merge(local.defaults, var.settings) })
  depends_on = [package.server]
}

service "cluster" {
  name       = "postgresql@${var.major}-main"
  ensure     = "running"
  subscribes = [file.settings]
}

exec "database" {
  for_each = var.databases

  user       = "postgres"
  command    = ["/usr/bin/createdb", each.key]
  unless     = ["/usr/bin/psql", "--dbname", each.key, "--command", "select"]
  depends_on = [service.cluster]
}

directory "backups" {
  path       = var.backup.directory
  owner      = "postgres"
  group      = "postgres"
  mode       = "0700"
  depends_on = [package.server]
}

# Each host keeps its own minute, so that the backups do not all start at once.
module "backup" {
  source = "../timer"

  name        = "postgresql-backup"
  description = "Dump every PostgreSQL database"
  user        = "postgres"
  command     = "/usr/bin/pg_dumpall --file=${directory.backups.path}/all.sql"
  calendar    = format("*-*-* %02d:%02d", var.backup.hour, stable_random(facts.host.name, 60))
}
