# The id stays for as long as the state does.

variable "command" {
  type    = string
  default = "echo made"
}

resource "terraform_data" "lasting" {}

resource "terraform_data" "command" {
  triggers_replace = var.command

  provisioner "local-exec" {
    command = var.command
  }
}

output "id" {
  value = terraform_data.lasting.id
}
