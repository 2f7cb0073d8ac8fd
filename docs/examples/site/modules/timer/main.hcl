# A command on a systemd timer. Use the module once for each job.
variable "name" {
  type = string
}

variable "description" {
  type = string
}

variable "command" {
  description = "As in systemd's ExecStart=."
  type        = string
}

variable "calendar" {
  description = "As in systemd's OnCalendar=."
  type        = string
}

variable "user" {
  type    = string
  default = "root"
}

file "service" {
  path = "/etc/systemd/system/${var.name}.service"
  mode = "0644"
  content = iniencode({
    Unit    = { Description = var.description }
    Service = { Type = "oneshot", User = var.user, ExecStart = var.command }
  })
}

file "timer" {
  path = "/etc/systemd/system/${var.name}.timer"
  mode = "0644"
  content = iniencode({
    Unit    = { Description = var.description }
    Timer   = { OnCalendar = var.calendar, Persistent = true }
    Install = { WantedBy = "timers.target" }
  })
}

# systemd is told to reload its units when one of their files changes.
service "timer" {
  name       = "${var.name}.timer"
  ensure     = "running"
  enabled    = true
  depends_on = [file.service]
  subscribes = [file.timer]
}
