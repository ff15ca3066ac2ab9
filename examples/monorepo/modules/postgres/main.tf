variable "name" {
  type = string
}

variable "subnets" {
  type = list(string)
}

resource "terraform_data" "server" {
  input = { host = "${var.name}.db.internal", subnets = var.subnets }
}

output "host" {
  value = terraform_data.server.output.host
}

output "password" {
  value     = terraform_data.server.id
  sensitive = true
}
