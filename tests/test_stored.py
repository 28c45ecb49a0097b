"""What a release has stored must open in every later one. Never regenerate these folders."""

from pathlib import Path

import pandas as pd
import pytest
from tables import table

from swapstack.cli import main
from swapstack.config.load import Options, load
from swapstack.kaggle.record import read_summary

STORED = sorted((Path(__file__).parent / "stored").iterdir())


@pytest.mark.parametrize("run", STORED, ids=lambda folder: folder.name)
def test_a_stored_run_opens_and_predicts_as_it_did(run):
    assert (
        main(["predict", str(run / "rows.csv"), "--output", str(run), "--submission", "new.csv"])
        == 0
    )
    pd.testing.assert_frame_equal(table("new.csv"), table(run / "submission.csv"), rtol=1e-4)
    assert read_summary(run).metric == "auc"
    for name in ("competition.toml", "config.toml"):
        assert load(Options(competition=run / name)).columns["date"] == ["sold"]
