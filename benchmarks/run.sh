#!/usr/bin/env bash
# Install the peers apart from the project, then run one benchmark: benchmarks/run.sh NAME [ARGS]
set -euo pipefail
source "$(dirname "$0")/../scripts/setup.sh"
install "$root/.venv-bench" benchmarks/requirements.txt
exec "$root/.venv-bench/bin/python" "$root/benchmarks/${1:?name a benchmark}.py" "${@:2}"
