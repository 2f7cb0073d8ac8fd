variable "worker_connections" {
  type = number

  validation {
    condition     = var.worker_connections >= 16
    error_message = "nginx needs at least 16 connections for each worker."
  }
}

variable "sites" {
  description = "A site with upstreams is a proxy. One without serves /srv/www/NAME."
  type = map(object({
    names     = list(string)
    port      = optional(number, 80)
    upstreams = optional(list(string), [])
  }))
}

package "nginx" {}

file "config" {
  path       = "/etc/nginx/nginx.conf"
  mode       = "0644"
  content    = templatefile("nginx.conf.tpl", { worker_connections = var.worker_connections })
  depends_on = [package.nginx]
}

# A site that leaves the data leaves the host.
directory "sites" {
  path       = "/etc/nginx/sites-rivet"
  purge      = true
  depends_on = [package.nginx]
}

file "site" {
  for_each = var.sites

  path    = "${directory.sites.path}/${each.key}.conf"
  mode    = "0644"
  content = templatefile("site.conf.tpl", { name = each.key, site = each.value })
}

directory "root" {
  for_each = [for name, site in var.sites : name if length(site.upstreams) == 0]

  path   = "/srv/www/${each.key}"
  source = asset("html")
}

module "prune_logs" {
  source = "../timer"

  name        = "nginx-prune-logs"
  description = "Delete rotated nginx logs after a week"
  command     = "/usr/bin/find /var/log/nginx -name *.gz -mtime +7 -delete"
  calendar    = "daily"
  depends_on  = [package.nginx]
}

# However many files change, nginx reloads once, and only if it accepts them.
service "nginx" {
  ensure     = "running"
  enabled    = true
  refresh    = "reload"
  validate   = ["/usr/sbin/nginx", "-t", "-q"]
  subscribes = [file.config, directory.sites, file.site]
}
