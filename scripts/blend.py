"""Blend the trained learners into a submission. Takes the options of `swapstack run`."""

import sys

from swapstack.cli import main

if __name__ == "__main__":
    sys.exit(main(["blend", *sys.argv[1:]]))
