#!/usr/bin/env bash
# Set up if needed, then lint, check types and test. Arguments go to pytest.
set -euo pipefail
source "$(dirname "$0")/setup.sh"
cd "$root"
install "$root/.venv" requirements-test.txt
"$bin/ruff" check
"$bin/ruff" format --check
"$bin/mypy"
"$bin/pytest" -q -n auto --maxprocesses 4 "$@"
