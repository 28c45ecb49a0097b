"""Check a submission, send it to Kaggle and record its score. See `swapstack submit --help`."""

import sys

from swapstack.cli import main

if __name__ == "__main__":
    sys.exit(main(["submit", *sys.argv[1:]]))
