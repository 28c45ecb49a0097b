"""A run's estimate of its memory against its measured peak, on wide, long and many-class tables."""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from common import header, row, swapstack

from swapstack.config.load import Options
from swapstack.runs import resources
from swapstack.runs.experiment import open_experiment

SHAPES = {"wide": (10_000, 1000, 2), "long": (100_000, 60, 2), "classes": (10_000, 20, 100)}
LEARNERS = ["lightgbm", "embedding", "neighbours", "dae_net", "dae_lightgbm"]
# Memory peaks early, so training is cut short.
SHORT = "preset=quick workers=1 folds.count=2 lightgbm.rounds=3 embedding.epochs=1 dae.epochs=0"
SHORT += " dae_net.epochs=1 neighbours.steps=10 dae_lightgbm.steps=10"


def measure(folder: Path, learner: str) -> tuple[float, float]:
    settings, output = [*SHORT.split(), f"learners=['{learner}']"], folder / learner
    with open_experiment(Options(input=folder, output=output, set=settings)) as experiment:
        estimate = resources.memory(experiment.data, experiment.learners[learner], workers=1) / 1e9
    words = [word for setting in settings for word in ("--set", setting)]
    places = ["--input", folder, "--output", output, "--submission", folder / f"{learner}.csv"]
    return estimate, swapstack("run", *places, *words)[1]


def main() -> None:
    header("Table", *(f"`{name}`" for name in LEARNERS))
    for shape in sys.argv[1:] or SHAPES:
        rows, columns, classes = SHAPES[shape]
        numbers = np.random.default_rng(0).normal(size=(rows, columns)).astype(np.float32)
        frame = pd.DataFrame(numbers).add_prefix("x")
        frame["y"] = pd.qcut(frame.x0, classes, labels=False)
        with TemporaryDirectory() as folder:
            frame.to_parquet(Path(folder, "train.parquet"))
            swapstack("init", folder, "--target", "y", "--metric", "logloss")
            pairs = [measure(Path(folder), name) for name in LEARNERS]
        row(
            f"{shape}, {rows:,} x {columns:,}", *("{:.2f} / {:.2f}".format(*pair) for pair in pairs)
        )


if __name__ == "__main__":
    main()
