import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from tables import competition, rows, run, scores, table, write

from swapstack.cli import main

PREDICT = ["predict", "new.csv", "--output", "run", "--submission", "out.csv"]


def test_a_fresh_process_needs_only_the_run_folder_to_repeat_its_predictions():
    _, test = competition("multiclass")
    Path("mine.py").write_text(
        "def add_features(frame):\n"
        "    assert 'y' not in frame\n"
        "    area = frame['size'] * frame.rooms\n"
        "    return frame.assign(area=area, pair=frame.colour + frame.shop)\n"
    )
    variants = "dae.variants=[{shape='bottleneck', hidden=[16, 8, 16], loss='mse'}]"
    assert run("--set", "features=mine.py", "--set", variants) == 0
    assert {"area", "pair"} < set(
        json.loads(Path("run/model.json").read_text())["columns"]["roles"]
    )
    test.to_csv("new.csv", index=False)
    shutil.rmtree("input")
    Path("mine.py").unlink()
    subprocess.run([sys.executable, "-m", "swapstack", *PREDICT], check=True)
    assert Path("out.csv").read_bytes() == Path("run/submission.csv").read_bytes()


@pytest.mark.parametrize("method", ["weights", "mean", "rank"])
def test_a_rows_prediction_does_not_depend_on_its_company(method):
    _, test = competition()
    assert run("--set", f"blend.method={method}") == 0
    test.iloc[[7], ::-1].rename(columns=str.upper).to_csv("new.csv", index=False, sep=";")
    assert main(PREDICT) == 0
    assert table("out.csv")["y"].item() == pytest.approx(
        table("run/submission.csv")["y"][7], rel=1e-4
    )


def test_outside_predictions_join_the_blend_by_id(capsys):
    train, test = competition()
    noise = np.random.default_rng(0).normal(0, 0.03, len(train))
    oracle = pd.DataFrame({"id": train["id"], "p": np.where(train["y"] == "Yes", 0.8, 0.2) + noise})
    oracle.sample(frac=1, random_state=0).to_csv("oof.csv", index=False)
    theirs = test[["id"]].assign(y=np.linspace(0, 1, 100))
    theirs[::-1].to_csv("theirs.csv", index=False)
    assert run("--set", "blend.outside.team={oof='oof.csv', test='theirs.csv'}") == 0
    assert scores()["team"] == 1 and scores()["blend"] > 0.99
    assert table("run/test.csv")["team"].tolist() == pytest.approx(theirs["y"].tolist())

    test.to_csv("new.csv", index=False)
    assert main(PREDICT) == 0
    assert Path("out.csv").read_bytes() == Path("run/submission.csv").read_bytes()
    rows(5, seed=2).to_csv("new.csv", index=False)
    assert main(PREDICT) == 2
    assert "theirs.csv lacks 5 ids" in capsys.readouterr().err


def test_a_folder_without_a_usable_model_says_so(capsys):
    assert main(PREDICT) == 2
    assert "no finished run" in capsys.readouterr().err
    Path("run").mkdir()
    Path("run/model.json").write_text('{"format": 99}')
    assert main(PREDICT) == 2
    assert "format 99" in capsys.readouterr().err


def test_feature_code_may_not_drop_rows(capsys):
    write(rows(100))
    Path("mine.py").write_text("def add_features(frame):\n    return frame.dropna()\n")
    assert main(["init", "input"]) == 0
    assert run("--set", "features=mine.py") == 2
    assert "the same rows" in capsys.readouterr().err
