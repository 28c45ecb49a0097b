import os

import numpy as np
import pandas as pd
import pytest

from swapstack.cli import main
from swapstack.config.settings import Config
from swapstack.study.samples import from_series

# Compiling UMAP takes longer than running it uncompiled on a few points.
os.environ.setdefault("NUMBA_DISABLE_JIT", "1")


@pytest.fixture(scope="session")
def tables():
    """Series of 10 steps in which every variable but `rare` follows a severity, as death does."""
    random, count, steps = np.random.default_rng(0), 200, 10
    severity = random.normal(size=count)
    ids = [f"{i:04d}" for i in range(count)]
    level = np.repeat(severity, steps) + 0.3 * random.normal(size=(3, count * steps))
    series = pd.DataFrame(
        {
            "stay": np.repeat(ids, steps),
            "hour": np.tile(np.arange(steps), count),
            "pulse": (80 + 10 * level[0]).round(2),
            "rare": np.repeat(random.lognormal(size=count), steps).round(3),
            "score": level[1].round().clip(-2, 2),
            "tube": (level[2] > 0).astype(float),
        }
    )
    for name, share in {"pulse": 0.9, "rare": 0.07, "score": 0.5, "tube": 0.5}.items():
        series[name] = series[name].where(random.random(len(series)) < share)
    outcomes = pd.DataFrame(
        {
            "stay": ids,
            "ward": random.choice(["east", "west", "north"], count),
            "patient": np.arange(count) // 4,
            "died": (severity + 0.3 * random.normal(size=count) > 0.3).astype(int),
            "days": np.where(np.arange(count) % 20, np.exp(severity).round(2), np.nan),
        }
    )
    return series, outcomes


@pytest.fixture
def write(tmp_path, tables):
    """Save the two tables, or changed ones, and give their paths."""

    def save(series=tables[0], outcomes=tables[1]):
        series.to_csv(tmp_path / "series.csv", index=False)
        outcomes.to_csv(tmp_path / "outcomes.csv", index=False)
        return tmp_path / "series.csv", tmp_path / "outcomes.csv"

    return save


@pytest.fixture
def samples(write):
    series, outcomes = write()
    return from_series([series], outcomes, ["died", "days"], Config(), ["ward"])


@pytest.fixture
def study(tmp_path):
    """Run the command, and give its output folder."""

    def run(options, *more, output="out", status=0):
        words = [*options.split(), *map(str, more), "--output", str(tmp_path / output)]
        assert main(["study", *words, "--device", "cpu"]) == status
        return tmp_path / output

    return run
