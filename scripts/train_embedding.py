"""Train the embedding learner. Takes the options of `swapstack run`."""

import sys

from swapstack.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", "embedding", *sys.argv[1:]]))
