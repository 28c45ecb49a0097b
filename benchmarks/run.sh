#!/usr/bin/env bash
# Install the peers apart from the project, then run one benchmark: benchmarks/run.sh NAME [ARGS]
set -euo pipefail
source "$(dirname "$0")/../scripts/setup.sh"
name=${1:?name a benchmark}
if [[ $name == arena && -z ${AUTOGLUON_PYTHON:-} && ($* != *--steps* || $* == *autogluon*) ]]; then
  install "$root/.venv-autogluon" benchmarks/requirements-autogluon.txt
  export AUTOGLUON_PYTHON=$bin/python
fi
if [[ $name == speed ]]; then
  install "$root/.venv-bench" benchmarks/requirements.txt
else
  install "$root/.venv" requirements-test.txt
fi
exec "$bin/python" "$root/benchmarks/$name.py" "${@:2}"
