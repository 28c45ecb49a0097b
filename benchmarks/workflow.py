"""Seconds for each step of a competition, from Python, on 1,000 and 500,000 generated rows.

The learner is a ridge regression, so that the time is the framework's own.
"""

import subprocess
import sys
from contextlib import chdir, redirect_stdout
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from common import header, row, seconds

import swapstack
from swapstack.guess.frames import fit_schema, to_table
from swapstack.stages.target_means import TargetMeans
from swapstack.task.labels import Labels

RIDGE = {"learners": ["ridge"], "ridge": {"kind": "sklearn.linear_model:Ridge"}}
FEATURES = "def add_features(f):\n    return f.assign(mean=f.groupby('c0').x0.transform('mean'))\n"
COLD = f"""
import numpy as np, pandas as pd, swapstack
rows = pd.DataFrame(np.random.default_rng(0).normal(size=(1000, 11))).add_prefix("x")
swapstack.run(rows, rows.drop(columns="x0"), target="x0", output="cold", **{RIDGE})
"""


def rows(count: int, seed: int) -> pd.DataFrame:
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(size=(count, 6)).round(3)).add_prefix("x")
    for i in range(4):
        frame[f"c{i}"] = pd.Categorical.from_codes(random.integers(6, size=count), [*"abcdef"])
    signal = frame.x0 + (frame.c0 == "a") + random.normal(size=count)
    return frame.assign(y=(signal > 1).astype(int), z=(frame.x1 > 0).astype(int), w=frame.x2.abs())


def pairs(count: int) -> float:
    """One fold's target means for the 210 pairs of 21 columns with 300 levels each."""
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.integers(300, size=(count, 21))).add_prefix("c")
    table, train = to_table(fit_schema(frame, list(frame)), frame), count * 4 // 5
    labels = Labels(random.integers(2, size=train), "binary", 1, np.arange(train) % 10)
    means = TargetMeans(target_encode="pairs", automatic=False)
    return seconds(
        lambda: (means.fit_transform(table[:train], labels), means.transform(table[train:]))
    )


def steps(count: int) -> dict[str, float]:
    full, test = rows(count, 0), rows(count // 2, 1).drop(columns=["y", "z", "w"])
    train, common = full.drop(columns=["z", "w"]), {"target": "y", **RIDGE}
    run = partial(swapstack.run, train, test, **common)
    Path("features.py").write_text(FEATURES)
    search = RIDGE["ridge"] | {"search": {"alpha": {"low": 0.1, "high": 100.0}}}
    several = common | {"target": ["y", "z"], "weight": "w", "extra": rows(count // 10, 2)}
    work = {
        "a run, with its report": partial(run, output="runs/a"),
        "the same by `f1`, reusing its models": partial(run, output="runs/a", metric="f1"),
        "two targets, weights and extra rows": partial(
            swapstack.run, full, test, output="c", **several
        ),
        "`add_features`": partial(run, output="runs/b", features="features.py", metric="f1"),
        "`predict` with it": lambda: swapstack.load("runs/b").predict(test),
        "`blend` of two runs": partial(swapstack.blend, "runs/a", "runs/b", output="runs/ab"),
        "`compare`": partial(swapstack.compare, "runs/a", "runs/b"),
        "`runs`": swapstack.list_runs,
        "`tune`, 3 trials": partial(
            swapstack.tune, "ridge", train, trials=3, **common | {"ridge": search}
        ),
    }
    return {name: seconds(step) for name, step in work.items()} | {
        "`target_encode`, 210 pairs, one fold": pairs(count)
    }


def main() -> None:
    found = []
    for count in (1000, 500_000):
        with TemporaryDirectory() as folder, chdir(folder), redirect_stdout(sys.stderr):
            cold = seconds(partial(subprocess.check_output, [sys.executable, "-c", COLD]))
            found.append(steps(count))
    header("Step", "1,000 rows", "500,000 rows")
    for name in found[0]:
        row(name, *(f"{times[name]:.1f}" for times in found))
    print(f"\nA run on 1,000 rows in a new Python process, imports included: {cold:.1f} s")


if __name__ == "__main__":
    main()
