"""scripts/setup.sh on other systems, whose tools are stood in for by shell functions."""

import os
import subprocess
from pathlib import Path

PACKAGES = Path("env/lib/python3.12/site-packages")


def install(repository, write, system, programs):
    for name in ("pip", "python"):
        write(f"env/{programs}/{name}", "#!/bin/sh\n").chmod(0o755)
    script = f"""
        set -euo pipefail
        uname() {{ echo {system}; }}
        install_name_tool() {{ echo "relink $*"; }}
        codesign() {{ echo "sign $*"; }}
        source "$0"; install env requirements.txt; echo "$bin"
    """
    command = ["bash", "-c", script, repository / "scripts/setup.sh"]
    return subprocess.check_output(command, text=True, env={"PATH": os.defpath}).splitlines()


def test_windows_keeps_its_programs_in_scripts(repository, write):
    assert install(repository, write, "MINGW64_NT-10.0", "Scripts") == ["env/Scripts"]


def test_macos_is_left_with_one_openmp_runtime(repository, write):
    write(PACKAGES / "torch/lib/libomp.dylib", "torch's")
    copy = write(PACKAGES / "sklearn/.dylibs/libomp.dylib", "another")
    library = write(PACKAGES / "lightgbm/lib/lib_lightgbm.dylib", "")
    relink, sign, programs = install(repository, write, "Darwin", "bin")
    new = relink.split()[3].replace("@loader_path", str(library.parent))
    assert Path(new).read_text() == copy.read_text() == "torch's"
    assert relink.endswith(str(library)) and sign.endswith(str(library)) and programs == "env/bin"
    assert install(repository, write, "Darwin", "bin") == ["env/bin"]  # only once
