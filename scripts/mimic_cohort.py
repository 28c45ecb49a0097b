"""Make the hypotension cohort for `swapstack study` from a MIMIC-IV 2.2 folder."""

import sys

from swapstack.study.mimic import main

if __name__ == "__main__":
    sys.exit(main())
