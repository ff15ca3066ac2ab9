variable "allowed_cidr" {
  type = string
}

variable "database_host" {
  type = string
}

variable "database_password" {
  type      = string
  sensitive = true
}

resource "terraform_data" "service" {
  input = {
    allow    = var.allowed_cidr
    database = "postgresql://app:${var.database_password}@${var.database_host}/app"
  }
}

output "url" {
  value = "https://${terraform.workspace}.app.internal"
}
