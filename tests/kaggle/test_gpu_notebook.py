"""A pushed notebook on two simulated GPUs, with every kind and its worker processes."""

import json
import os
from pathlib import Path

import pytest
from every_kind import every_kind
from simulation import with_simulated_gpus
from tables import TINY, competition, scores, table

from .test_notebook import run_on_kaggle


def test_every_kind_trains_there_and_predicts_here(
    kaggle, swapstack, monkeypatch, tmp_path_factory
):
    competition("binary", 400, "--set=slug=shops")
    options = [*TINY, "--device=cuda", *every_kind(), "--dataset=me/extra"]
    assert swapstack("push", *options, "--output=run").status == 0
    assert kaggle.notebooks[0]["enableGpu"]
    with monkeypatch.context() as patch:
        for name, value in with_simulated_gpus(os.environ).items():
            patch.setenv(name, value)
        run_on_kaggle(
            kaggle, tmp_path_factory.mktemp("kaggle"), {"shops": "input", "extra": "extra"}
        )
    assert swapstack("pull", "--output=run").status == 0, kaggle.log
    assert json.loads(Path("run/summary.json").read_text())["device"] == ["Tesla T4"] * 2
    assert min(scores().values()) > 0.6

    predict = ["predict", "input/test.csv", "--output=run", "--submission=home.csv"]
    assert swapstack(*predict).status == 0
    expected = list(table("run/submission.csv")["y"])
    assert list(table("home.csv")["y"]) == pytest.approx(expected, abs=1e-4)
