rivet {
  required_version = ">= 0.1"
}

variable "role" {
  description = "The role in a local run. On the server it is left out, and the certificate decides."
  type        = string
  default     = null
}

# `trusted` exists only on the server, so it is kept to a module that a local run leaves out.
module "identity" {
  source = "./modules/identity"
  when   = var.role == null
}

locals {
  roles = ["base", "web", "database"]
  role  = var.role == null ? module.identity.role : var.role

  # Later files win. A layer that has no file is skipped.
  data = hierarchy([
    "/data/common.yaml",
    "/data/os/${facts.os.family}.yaml",
    "/data/role/${local.role}.yaml",
    "/data/environment/${environment}.yaml",
  ], { required = ["/data/common.yaml"], union = ["packages"] })
}

assert {
  condition     = facts.os.family == "debian"
  error_message = "This site supports only Debian and its derivatives."
}

assert {
  condition     = contains(local.roles, local.role)
  error_message = "The role must be one of: ${join(", ", local.roles)}."
}

module "base" {
  source = "./modules/base"
  tags   = ["base"]

  role     = local.role
  packages = local.data.packages
  sysctls  = local.data.sysctls
}

module "users" {
  source = "./modules/users"
  tags   = ["base"]

  accounts = local.data.accounts
}

module "nginx" {
  source = "./modules/nginx"
  when   = local.role == "web"
  tags   = ["web"]

  worker_connections = local.data.nginx.worker_connections
  sites              = local.data.nginx.sites
}

module "postgresql" {
  source = "./modules/postgresql"
  when   = local.role == "database"
  tags   = ["database"]

  major     = local.data.postgresql.majors[facts.os.codename]
  settings  = local.data.postgresql.settings
  databases = local.data.postgresql.databases
  backup    = local.data.postgresql.backup
}

output "role" {
  type  = string
  value = local.role
}
