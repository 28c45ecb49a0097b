"""Check a submission, send it to Kaggle and record its score. See `swapstack submit --help`."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "src"))  # nothing needs installing

from swapstack.cli import main

if __name__ == "__main__":
    sys.exit(main(["submit", *sys.argv[1:]]))
