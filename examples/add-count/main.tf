module "site" {
  source   = "./modules/site"
  for_each = toset(["eu", "us"])

  region = each.key
}
