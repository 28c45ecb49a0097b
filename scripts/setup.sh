# Sourced by the other scripts: make a virtual environment if needed, and install the pins once.
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

# install FOLDER REQUIREMENTS: sets $bin to the folder of the environment's programs.
# It installs nothing while the pins and the project's place are unchanged.
install() {
  local venv=$1 requirements=$2 python=python3 wanted
  bin=$venv/bin
  case $(uname -s) in MINGW* | MSYS* | CYGWIN*) bin=$venv/Scripts python=python ;; esac
  wanted=$({ echo "$root"; cat "$root"/{requirements.txt,"$requirements",pyproject.toml}; } | cksum)
  local stamp=$venv/.installed-${requirements##*/}
  [[ -f $stamp && $(<"$stamp") == "$wanted" ]] && return
  if [[ ! -x $bin/pip && ! -x $bin/pip.exe ]]; then
    "${PYTHON:-$python}" -c 'import sys; sys.exit(sys.version_info < (3, 11))' || {
      echo "swapstack needs Python 3.11 or later. Name one with PYTHON=python3.12." >&2
      exit 2
    }
    "${PYTHON:-$python}" -m venv "$venv"
  fi
  echo "Installing $requirements into $venv. The first time takes a few minutes." >&2
  "$bin/python" -m pip install --quiet -r "$root/$requirements" -e "$root"
  if [[ $(uname -s) == Darwin ]]; then share_openmp "$venv"/lib/python*/site-packages; fi
  echo "$wanted" >"$stamp"
}

# share_openmp SITE_PACKAGES: on macOS, torch and scikit-learn each bring an OpenMP runtime and
# LightGBM looks for Homebrew's. Two in one process can crash, so all are pointed at torch's.
share_openmp() {
  local packages=$1 library copy=$1/sklearn/.dylibs/libomp.dylib
  [[ -f $packages/torch/lib/libomp.dylib ]] || return 0
  for library in "$packages"/{lightgbm/lib/lib_lightgbm,xgboost/lib/libxgboost}.dylib; do
    [[ -f $library ]] || continue
    install_name_tool -change @rpath/libomp.dylib @loader_path/../../torch/lib/libomp.dylib \
      "$library" && codesign --force --sign - "$library" || {
      echo "Cannot relink $library. Run xcode-select --install, then repeat the command." >&2
      exit 2
    }
  done
  if [[ -f $copy ]]; then ln -sf ../../torch/lib/libomp.dylib "$copy"; fi
}
