"""The simulation changes torch for a whole process, so its tests get a process of their own."""

import os
import subprocess
import sys
from pathlib import Path

from simulation import with_simulated_gpus


def test_on_two_simulated_gpus():
    files = sorted(Path(__file__).parent.glob("simulated/test_*.py"))
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", *files]
    command.append(f"--basetemp={Path('scratch').resolve()}")
    done = subprocess.run(
        command, env=with_simulated_gpus(os.environ), capture_output=True, text=True, timeout=400
    )
    assert done.returncode == 0, done.stdout + done.stderr
