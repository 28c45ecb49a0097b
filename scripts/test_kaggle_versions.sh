#!/usr/bin/env bash
# Test on the library versions of Kaggle's image. Arguments go to pytest.
set -euo pipefail
source "$(dirname "$0")/setup.sh"
cd "$root"
install "$root/.venv-kaggle" requirements-kaggle.txt
"$bin/pytest" -q -n auto --maxprocesses 4 "$@"
