# A seed with every built-in resource type, and most of their attributes.
directory "tree" {
  path   = "/srv/tree"
  source = asset("files")
  purge  = true
  mode   = "0750"
}
file "copy" {
  path     = "/srv/tree/copy"
  source   = asset("files/a.txt")
  owner    = "app"
  validate = ["check", "%s"]
  tags     = ["web"]
}
file "joined" {
  path      = "/etc/joined"
  fragments = true
}
fragment "first" {
  path    = "/etc/joined"
  content = "${secret("a")}\n"
  order   = 10
}
link "current" {
  path   = "/srv/current"
  target = "tree"
}
line "port" {
  path  = "/etc/a.conf"
  line  = "port 22"
  match = "^port\\s"
  after = "^#"
}
block "hosts" {
  path    = "/etc/hosts"
  marker  = "app"
  content = "10.0.0.1 a\n"
}
archive "app" {
  path             = "/opt/app"
  source           = asset("files/a.txt")
  strip_components = 1
}
repository "main" {
  url        = "https://apt.example.com"
  suites     = ["bookworm"]
  components = ["main"]
  key        = asset("files/a.txt")
}
package "nginx" {
  version = "1:1.22.1-9"
  hold    = true
}
service "nginx" {
  ensure     = "running"
  refresh    = "reload"
  subscribes = [file.copy]
}
group "app" { gid = 900 }
user "app" {
  uid           = 900
  groups        = ["adm"]
  home          = "/home/app"
  password_hash = "!"
}
ssh_key "app" {
  user    = "app"
  key     = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEB app"
  options = ["no-pty", "from=\"10.0.0.0/8\""]
}
cron "backup" {
  schedule = "*/5 2 1-7 jan mon-fri"
  command  = "backup"
  env      = { A = "b" }
}
sysctl "forward" {
  name  = "net.ipv4.ip_forward"
  value = 1
}
mount "data" {
  path    = "/data"
  device  = "LABEL=data"
  fstype  = "ext4"
  options = "noatime,ro"
}
exec "once" {
  command       = ["touch", "/done"]
  unless        = "test -e /done"
  success_codes = [0, 2]
  noop          = true
}
output "key" {
  value     = { a = [secret("a"), 1.5, null] }
  sensitive = true
}
