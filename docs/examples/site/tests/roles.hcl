locals {
  debian = jsondecode(file("/tests/debian-12.json"))

  # What the server would have verified of a host in each role.
  node = { for role in ["base", "web", "database", "mail"] : role => {
    authentication = "mtls"
    node           = "urn:rivet:node:${role}-01"
    claims         = { extensions = { role = role } }
  } }
}

test "every role has the base" {
  for_each = ["base", "web", "database"]
  facts    = local.debian
  trusted  = local.node[each.key]

  assert {
    condition     = output.role == each.key
    error_message = "The certificate must decide the role."
  }

  assert {
    condition     = can(catalog.package["less"]) && can(catalog.package["ca-certificates"])
    error_message = "The package lists of all layers must add up."
  }

  assert {
    condition     = startswith(catalog.file["/etc/sudoers.d/rivet"].content, "oncall ")
    error_message = "Whoever is on call must be able to use sudo."
  }
}

test "web hosts run nginx" {
  facts   = local.debian
  trusted = local.node.web

  assert {
    condition     = catalog.service["nginx"].ensure == "running"
    error_message = "nginx must run."
  }

  assert {
    condition     = strcontains(catalog.file["/etc/nginx/sites-rivet/api.conf"].content, "server 127.0.0.1:8081;")
    error_message = "The API must be proxied to each of its upstreams."
  }
}

test "staging is smaller" {
  environment = "staging"
  facts       = local.debian
  trusted     = local.node.web

  assert {
    condition     = strcontains(catalog.file["/etc/nginx/nginx.conf"].content, "worker_connections 256;")
    error_message = "The environment's data must win over the role's."
  }
}

test "database hosts are tuned and backed up" {
  facts   = local.debian
  trusted = local.node.database

  assert {
    condition     = strcontains(catalog.file["/etc/postgresql/15/main/conf.d/rivet.conf"].content, "shared_buffers = '2048MB'")
    error_message = "PostgreSQL must get a quarter of the memory."
  }

  assert {
    condition     = catalog.service["postgresql-backup.timer"].enabled
    error_message = "The backup must be scheduled."
  }

  assert {
    condition     = !can(catalog.user["deploy"])
    error_message = "The deploy account does not belong on a database host."
  }
}

test "a fact cannot claim a role" {
  facts   = merge(local.debian, { role = "database" })
  trusted = local.node.base

  assert {
    condition     = output.role == "base"
    error_message = "Only the certificate may decide the role."
  }
}

test "an unknown role is refused" {
  facts        = local.debian
  trusted      = local.node.mail
  expect_error = "The role must be one of"
}
