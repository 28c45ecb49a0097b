#!/usr/bin/env bash
# Set up if needed, then lint, check types and test. Arguments go to pytest.
set -euo pipefail
source "$(dirname "$0")/setup.sh"
cd "$root"
install "$root/.venv" requirements-test.txt
.venv/bin/ruff check
.venv/bin/ruff format --check
.venv/bin/mypy
.venv/bin/pytest -q -n auto --maxprocesses 4 "$@"
