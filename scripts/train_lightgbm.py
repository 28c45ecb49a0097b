"""Train LightGBM. blend.py then writes the submission.

It takes the options of `swapstack run`, such as --preset full. Copy it, and change any setting.
"""

import sys
from pathlib import Path

# Nothing needs installing. In a copy that lies elsewhere, name the repository's src folder here.
sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "src"))

import swapstack
from swapstack import cli
from swapstack.errors import exit_status

if __name__ == "__main__":
    with exit_status():
        settings = cli.settings()
        # settings["lightgbm"] = {"leaves": 31}
        swapstack.train("lightgbm", **settings)
