variable "cidr" {
  type = string
}

variable "zones" {
  type = list(string)
}

resource "terraform_data" "subnet" {
  for_each = toset(var.zones)
  input    = cidrsubnet(var.cidr, 8, index(var.zones, each.key))
}

output "cidrs" {
  value = [for zone in var.zones : terraform_data.subnet[zone].output]
}
