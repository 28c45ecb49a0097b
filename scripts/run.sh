#!/usr/bin/env bash
# Set up if needed, then `swapstack run` with the same arguments.
set -euo pipefail
source "$(dirname "$0")/setup.sh"
install "$root/.venv" requirements.txt
exec "$bin/swapstack" run "$@"
