variable "motd_path" {
  description = "Where the login message goes. To try it without root, name a file of your own."
  type        = string
  default     = "/etc/motd.d/rivet"
}

locals {
  # Later files win, and a layer that has no file is skipped.
  data = hierarchy([
    "/data/common.yaml",
    "/data/os/${facts.os.family}.yaml",
    "/data/environment/${environment}.yaml",
  ])
}

module "motd" {
  source = "./modules/motd"

  path    = var.motd_path
  contact = local.data.contact
}
