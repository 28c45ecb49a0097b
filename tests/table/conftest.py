import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from swapstack.config.load import Options, load
from swapstack.guess.complete import read_competition
from swapstack.guess.init import init


class Competition:
    """400 training and 200 test rows, to which a test adds its own columns."""

    def __init__(self):
        self.random = np.random.default_rng(0)
        a = self.random.normal(size=600).round(3)
        self.rows = pd.DataFrame(
            {
                "id": np.arange(600),
                "a": a,
                "colour": self.random.choice(["red", "green", "blue"], 600),
                "y": 1 * (a + self.random.normal(0, 0.5, 600) > 0),
            }
        )

    def write(self, sample=None, test=lambda rows: rows, **columns):
        self.rows = self.rows.assign(**columns)
        Path("input").mkdir(exist_ok=True)
        Path("input/competition.toml").unlink(missing_ok=True)
        self.rows[:400].to_csv("input/train.csv", index=False)
        test(self.rows[400:].drop(columns="y")).to_csv("input/test.csv", index=False)
        if sample is not None:
            answers = self.rows[400:][["id"]].assign(**sample)
            answers.to_csv("input/sample_submission.csv", index=False)
        return self

    def init(self, *settings, **options):
        init(Path("input"), settings=list(settings), **options)
        return tomllib.loads(Path("input/competition.toml").read_text())

    def load(self, *settings, frames=None):
        """With the file that init wrote, or else with only the id and the target."""
        options = Options(set=list(settings))
        plain = None if Path("input/competition.toml").exists() else {"id": "id", "target": "y"}
        self.config, dataset = read_competition(load(options, plain), frames or {})
        return dataset

    @staticmethod
    def cells(table):
        schema = table.schema
        frame = pd.DataFrame(table.numbers, columns=schema.numeric)
        for codes, (name, levels) in zip(table.codes.T, schema.levels.items(), strict=True):
            frame[name] = np.array([*levels, "unseen", None], object)[codes]
        return frame


@pytest.fixture
def made():
    return Competition()
