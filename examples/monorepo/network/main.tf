variable "cidr" {
  type = string
}

variable "zones" {
  type = list(string)
}

module "subnets" {
  source = "../modules/subnets"
  cidr   = var.cidr
  zones  = var.zones
}

output "cidr" {
  value = var.cidr
}

output "subnets" {
  value = module.subnets.cidrs
}
