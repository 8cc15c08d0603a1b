#!/usr/bin/env bash
# Times tfsurgeon beside Terraform and OpenTofu, and prints the tables of docs/speed.md. Try --help.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=tests/tools.sh
source tests/tools.sh
cargo build --release --locked
# The pinned releases, whatever else is installed.
PATH=$(realpath "${CARGO_TARGET_DIR:-target}")/release:$tools/conda/bin:$PATH python -B tests/bench/main.py "$@"
