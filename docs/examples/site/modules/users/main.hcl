variable "accounts" {
  type = map(object({
    ensure   = optional(string, "present")
    comment  = optional(string)
    shell    = optional(string, "/bin/bash")
    sudo     = optional(bool, false)
    ssh_keys = optional(list(string), [])
  }))
}

locals {
  present = { for name, account in var.accounts : name => account if account.ensure == "present" }
  sudoers = [for name, account in local.present : name if account.sudo]
  keys = merge([
    for name, account in local.present : {
      for index, key in account.ssh_keys : "${name}-${index}" => { user = name, key = key }
    }
  ]...)
}

user "account" {
  for_each = local.present

  comment        = each.value.comment
  shell          = each.value.shell
  create_home    = true
  purge_ssh_keys = true
}

user "departed" {
  for_each = setsubtract(keys(var.accounts), keys(local.present))

  ensure = "absent"
}

# Each key comes after its user without being told to.
ssh_key "login" {
  for_each = local.keys

  user = each.value.user
  key  = each.value.key
}

package "sudo" {}

file "sudoers" {
  path       = "/etc/sudoers.d/rivet"
  mode       = "0440"
  content    = join("", [for name in local.sudoers : "${name} ALL=(ALL:ALL) NOPASSWD: ALL\n"])
  validate   = ["/usr/sbin/visudo", "--check", "--file", "%s"]
  depends_on = [package.sudo]
}
