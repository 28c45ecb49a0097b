"""Train the autoencoder and dae_net on its features. Takes the options of `swapstack run`."""

import sys

from swapstack.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", "dae_net", *sys.argv[1:]]))
