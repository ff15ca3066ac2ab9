# ConfigMaps with generated names, so that making one twice would show.

terraform {
  required_providers {
    kubernetes = { source = "hashicorp/kubernetes", version = "~> 3.0" }
  }
}

variable "namespace" {
  type = string
}

variable "notes" {
  type    = set(string)
  default = ["first"]
}

variable "pause" {
  description = "A command to run before the apply ends, which leaves time to kill it."
  type        = string
  default     = "true"
}

resource "kubernetes_config_map_v1" "note" {
  for_each = var.notes
  data     = { text = each.key }

  metadata {
    generate_name = "note-"
    namespace     = var.namespace
  }
}

resource "terraform_data" "pause" {
  triggers_replace = var.notes
  depends_on       = [kubernetes_config_map_v1.note]

  provisioner "local-exec" {
    command = var.pause
  }
}
