# Facts are what a host says of itself, so they must not decide what it is given.
output "role" {
  description = "The role in the host's certificate or join token."
  type        = string
  value       = try(trusted.claims.extensions.role, "base")
}
