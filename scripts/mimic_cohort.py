"""Make the hypotension cohort for `swapstack study` from a MIMIC-IV 2.2 folder."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "src"))  # nothing needs installing

from swapstack.study.mimic import main

if __name__ == "__main__":
    sys.exit(main())
