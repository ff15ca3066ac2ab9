# Runs a shell script in each run, after making one resource that shows whether the state has lasted.

variable "script" {
  type = string
}

resource "terraform_data" "lasting" {}

resource "terraform_data" "each_run" {
  triggers_replace = uuid()
  depends_on       = [terraform_data.lasting]

  provisioner "local-exec" {
    command = var.script
  }
}

output "id" {
  value = terraform_data.lasting.id
}
