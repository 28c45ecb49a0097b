"""The environment in which a Python process, and those that it starts, find two simulated GPUs."""

import hashlib
import os
import shutil
import subprocess
import sys
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from tempfile import gettempdir

import pytest
from filelock import FileLock

FOLDER = Path(__file__).parent / "gpu" / "simulation"
PATH = os.environ.get("PATH", os.defpath)  # some tests empty the environment


def with_simulated_gpus(environment):
    if sys.platform != "linux" or not version("torch").endswith("+cpu"):
        pytest.skip("simulated GPUs need a CPU-only build of torch, on Linux")
    if not shutil.which("g++", path=PATH):
        pytest.skip("simulated GPUs need g++")
    paths = os.pathsep.join(filter(None, [str(FOLDER), environment.get("PYTHONPATH")]))
    return {**environment, "PYTHONPATH": paths, "SIMULATED_GPU_HOOKS": str(hooks())}


def hooks():
    """The compiled hooks.cpp, which is kept for later test runs."""
    source, torch = FOLDER / "hooks.cpp", Path(find_spec("torch").origin).parent
    key = hashlib.sha256(source.read_bytes() + f"{torch}{version('torch')}".encode()).hexdigest()
    built = Path(gettempdir(), f"simulated-gpu-{key[:16]}.so")
    with FileLock(built.with_suffix(".lock")):
        if not built.exists():
            draft = built.with_suffix(".draft")
            command = ["g++", "-std=c++20", "-shared", "-fPIC", source, f"-I{torch}/include"]
            command += [f"-L{torch}/lib", f"-Wl,-rpath,{torch}/lib", "-lc10", "-ltorch_cpu"]
            subprocess.run([*command, "-o", draft], env={"PATH": PATH}, check=True)
            draft.rename(built)
    return built
