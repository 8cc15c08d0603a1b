variable "region" {}

variable "with_cdn" {
  default = true
}

resource "terraform_data" "bucket" {
  input = "site-${var.region}"
}

module "cdn" {
  source = "../cdn"
  count  = var.with_cdn ? 1 : 0

  origin = terraform_data.bucket.output
}
