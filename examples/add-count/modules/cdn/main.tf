variable "origin" {}

resource "terraform_data" "edge" {
  input = var.origin
}
