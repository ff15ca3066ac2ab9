# Stands in for a database, which a new major version replaces.

variable "major_version" {
  type = number
}

resource "terraform_data" "database" {
  triggers_replace = var.major_version
}

output "id" {
  value = terraform_data.database.id
}
