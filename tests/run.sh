#!/usr/bin/env bash
# Runs every test. Arguments go to `cargo test`. The tests start their own servers, on loopback.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=tests/tools.sh
source tests/tools.sh
exec cargo test --locked "$@"
