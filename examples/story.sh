#!/usr/bin/env bash
# The whole story, with real Terraform and a local S3 and DynamoDB: apply, add count, see the damage, fix it.
# It needs tfsurgeon, terraform, moto_server, python3 and curl on PATH. In a checkout:
#   cargo install --locked --path . && bash -c 'source tests/tools.sh && examples/story.sh'
set -euo pipefail
work=$(mktemp -d)
cp -R "$(dirname "$0")/add-count" "$work/root"
cd "$work/root"
rm -rf terraform.tfstate .terraform

port=$(python3 -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])')
moto_server -H 127.0.0.1 -p "$port" >/dev/null 2>&1 &
trap 'kill $!; rm -rf "$work"' EXIT
unset "${!AWS_@}" TF_WORKSPACE TF_DATA_DIR
export AWS_ENDPOINT_URL=http://127.0.0.1:$port AWS_ACCESS_KEY_ID=test AWS_SECRET_ACCESS_KEY=test AWS_REGION=us-east-1
export AWS_EC2_METADATA_DISABLED=true CHECKPOINT_DISABLE=1 TFSURGEON_HOME=$work/home

send() { curl --silent --fail --noproxy '*' --retry 30 --retry-delay 1 --retry-connrefused --output /dev/null "$@"; }
send -X PUT "$AWS_ENDPOINT_URL/acme-tf"
send "$AWS_ENDPOINT_URL" -H 'X-Amz-Target: DynamoDB_20120810.CreateTable' -H 'Content-Type: application/x-amz-json-1.0' \
    -H 'Authorization: AWS4-HMAC-SHA256 Credential=test/20240101/us-east-1/dynamodb/aws4_request' --data '{
        "TableName": "tf-locks", "BillingMode": "PAY_PER_REQUEST",
        "KeySchema": [{"AttributeName": "LockID", "KeyType": "HASH"}],
        "AttributeDefinitions": [{"AttributeName": "LockID", "AttributeType": "S"}]}'

cat >backend.tf <<'HCL'
terraform {
  backend "s3" {
    bucket                      = "acme-tf"
    key                         = "prod/app.tfstate"
    dynamodb_table              = "tf-locks"
    use_path_style              = true
    skip_credentials_validation = true
    skip_requesting_account_id  = true
  }
}
HCL

step() { printf '\n== %s\n' "$1"; }
plan() { terraform plan -no-color | grep -E 'will be|^Plan:|^No changes'; }

step 'Apply the module as it was, without count'
mv modules/site/main.tf "$work/with-count.tf"
grep -v '^  count' "$work/with-count.tf" >modules/site/main.tf
terraform init >/dev/null
terraform apply -auto-approve -no-color | grep '^Apply'

step 'Someone adds count to the module call, and Terraform wants to destroy'
mv "$work/with-count.tf" modules/site/main.tf
plan

step 'tfsurgeon fix'
tfsurgeon fix --yes

step 'Plan again'
plan
