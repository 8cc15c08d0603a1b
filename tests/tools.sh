# shellcheck shell=bash
# Source this to put the real programs that the tests and the benchmark need on PATH.
# What is not installed comes from conda-forge and PyPI, once, into a cache outside the checkout.

# PostgreSQL will not run as root, and another user cannot read root's home.
if [ "$(id -u)" = 0 ]; then cache=/var/cache; else cache=${XDG_CACHE_HOME:-$HOME/.cache}; fi
tools=${TFSURGEON_TEST_TOOLS:-$cache/tfsurgeon-tools}
mkdir -p "$tools"
PATH=$PATH:$tools/conda/bin:$tools/python/bin

if [ ! -e "$tools/conda/complete" ]; then
    installer=$(command -v micromamba || command -v mamba || command -v conda) || {
        echo "The tests install Terraform and its providers from conda-forge: put micromamba or conda on PATH." >&2
        exit 1
    }
    echo "Installing Terraform, OpenTofu, Terragrunt, providers, MinIO and PostgreSQL into $tools" >&2
    rm -rf "$tools/conda"
    "$installer" create --yes --quiet --prefix "$tools/conda" --override-channels --channel conda-forge \
        terraform=1.15.5 opentofu=1.11.5 terragrunt minio-server postgresql shellcheck time git python=3.12 pip \
        terraform-provider-null=3 terraform-provider-random=3 terraform-provider-aws=6.46 >&2
    touch "$tools/conda/complete"
fi

if [ ! -e "$tools/python/complete" ]; then
    echo "Installing moto into $tools" >&2
    "$tools/conda/bin/python" -m venv --clear "$tools/python"
    "$tools/python/bin/pip" install --quiet 'moto[server]>=5.2,<6' mypy==2.5.0 ruff==0.17.8 >&2
    touch "$tools/python/complete"
fi

printf 'provider_installation {\n  filesystem_mirror { path = "%s" }\n}\n' "$tools/conda/plugins" >"$tools/terraformrc"
export PATH TF_CLI_CONFIG_FILE=$tools/terraformrc CHECKPOINT_DISABLE=1 AWS_EC2_METADATA_DISABLED=true
