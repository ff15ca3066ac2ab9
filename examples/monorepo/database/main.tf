variable "subnets" {
  type = list(string)
}

module "postgres" {
  source  = "../modules/postgres"
  name    = terraform.workspace
  subnets = var.subnets
}

output "host" {
  value = module.postgres.host
}

output "password" {
  value     = module.postgres.password
  sensitive = true
}
