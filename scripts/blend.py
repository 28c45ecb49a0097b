"""Blend the trained learners into a submission.

It takes the options of `swapstack run`. To blend several runs into --output, name them first.
"""

import sys
from itertools import takewhile
from pathlib import Path

# Nothing needs installing. In a copy that lies elsewhere, name the repository's src folder here.
sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "src"))

import swapstack
from swapstack import cli
from swapstack.errors import exit_status

if __name__ == "__main__":
    with exit_status():
        runs = list(takewhile(lambda word: not word.startswith("-"), sys.argv[1:]))
        settings = cli.settings(sys.argv[1 + len(runs) :])
        # settings["blend"] = {"method": "rank"}
        swapstack.blend(*runs, **settings)
