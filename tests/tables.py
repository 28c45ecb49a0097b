"""Small made-up competitions, and a way to run them in a moment."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

from swapstack.cli import main

MODELS = ["lightgbm", "embedding", "neighbours", "dae_net", "dae_lightgbm", "blend"]
TINY = [
    *("--set", "neighbours.steps=10"),
    *("--preset", "quick", "--device", "cpu"),
    *("--set", "folds.count=3", "--set", "dae.hidden=[32,32]", "--set", "dae.epochs=3"),
    *("--set", "dae_net.epochs=3", "--set", "lightgbm.rounds=40", "--set", "dae_lightgbm.steps=10"),
]
# For tests that ask nothing of the scores
BRIEF = ("--set=embedding.epochs=1", "--set=dae_net.epochs=1", "--set=dae.epochs=1")
TREES = ("--set", "learners=['lightgbm']")


def rows(count, task="binary", seed=0):
    """A target that depends on a number, a colour, and a shop among many."""
    random = np.random.default_rng(seed)
    size, colour, shop = (
        random.normal(size=count),
        random.integers(3, size=count),
        random.integers(40, size=count),
    )
    signal = size + (colour == 1) + 0.5 * (shop % 2) + random.normal(0, 0.5, count)
    targets = {
        "binary": np.where(signal > 0.6, "Yes", "No"),
        "multiclass": np.array(["low", "mid", "high"])[np.digitize(signal, [0, 1.2])],
        "regression": (1000 * np.exp(signal / 2)).round(1),
    }
    return pd.DataFrame(
        {
            "id": [f"{seed}{i:04}" for i in range(count)],
            "size": np.where(random.random(count) < 0.05, np.nan, size.round(3)),
            "rooms": random.integers(1, 6, count),
            "colour": np.array(["red", "green", "blue"])[colour],
            "shop": [f"s{i}" for i in shop],
            "y": targets[task],
        }
    )


def write(train, test=None, sample=None, folder="input"):
    Path(folder).mkdir(exist_ok=True)
    for name, frame in (("train", train), ("test", test), ("sample_submission", sample)):
        if frame is not None:
            frame.to_csv(f"{folder}/{name}.csv", index=False)


def competition(task="binary", count=600, *init_options):
    train, test = rows(count, task), rows(100, task, seed=1).drop(columns="y")
    write(train, test)
    assert main(["init", "input", *init_options]) == 0
    return train, test


def run(*options, command=("run",), output="run"):
    return main([*command, *TINY, "--output", output, *options])


def table(path):
    return pd.read_csv(path, dtype={"id": str})


def scores(folder="run"):
    models = json.loads(Path(folder, "summary.json").read_text())["models"]
    return {name: model["score"] for name, model in models.items()}
