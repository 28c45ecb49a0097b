# Sourced by run.sh and test.sh: make .venv if needed, and install the pinned set once.
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

# install FOLDER REQUIREMENTS: does nothing while the pins and the project's place are unchanged.
install() {
  local venv=$1 requirements=$2 wanted
  wanted=$({ echo "$root"; cat "$root"/{requirements.txt,"$requirements",pyproject.toml}; } | cksum)
  local stamp=$venv/.installed-${requirements##*/}
  [[ -f $stamp && $(<"$stamp") == "$wanted" ]] && return
  if [[ ! -x $venv/bin/pip ]]; then
    "${PYTHON:-python3}" -c 'import sys; sys.exit(sys.version_info < (3, 11))' || {
      echo "swapstack needs Python 3.11 or later. Name one with PYTHON=python3.12." >&2
      exit 2
    }
    "${PYTHON:-python3}" -m venv "$venv"
  fi
  echo "Installing $requirements into $venv. The first time takes a few minutes." >&2
  "$venv/bin/python" -m pip install --quiet -r "$root/$requirements" -e "$root"
  echo "$wanted" >"$stamp"
}
