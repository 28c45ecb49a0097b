import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from tables import BRIEF, TREES, competition, rows, run, scores, table, write

from swapstack.cli import main
from swapstack.runs.code import PACKAGE

pytestmark = pytest.mark.usefixtures("without_plots")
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
    assert run(*BRIEF, "--set", "features=mine.py", "--set", variants) == 0
    assert "area" in set(pd.read_csv("run/importance.csv")["feature"])
    test.to_csv("new.csv", index=False)
    shutil.rmtree("input")
    Path("mine.py").unlink()
    subprocess.run([sys.executable, "-m", "swapstack", *PREDICT], check=True)
    assert Path("out.csv").read_bytes() == Path("run/submission.csv").read_bytes()


def test_a_rows_prediction_does_not_depend_on_its_company():
    _, test = competition()
    test.iloc[[7], ::-1].rename(columns=str.upper).to_csv("new.csv", index=False, sep=";")
    for method in ("weights", "mean", "rank"):
        assert run(*BRIEF, "--set", f"blend.method={method}") == main(PREDICT) == 0
        expected = table("run/submission.csv")["y"][7]
        assert table("out.csv")["y"].item() == pytest.approx(expected, rel=1e-4)


def test_outside_predictions_join_the_blend_by_id(capsys):
    train, test = competition()
    noise = np.random.default_rng(0).normal(0, 0.15, len(train))
    oracle = pd.DataFrame(
        {"id": train["id"], "p": np.clip(np.where(train["y"] == "Yes", 0.75, 0.25) + noise, 0, 1)}
    )
    oracle.sample(frac=1, random_state=0).to_csv("oof.csv", index=False)
    truth = np.where(rows(100, seed=1)["y"] == "Yes", 0.75, 0.25)
    theirs = test[["id"]].assign(y=np.clip(truth + noise[:100], 0, 1))
    theirs[::-1].to_csv("theirs.csv", index=False)
    assert run(*TREES, "--set", "blend.outside.team={oof='oof.csv', test='theirs.csv'}") == 0
    assert scores()["blend"] > 0.98 > scores()["lightgbm"]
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


def test_an_edit_of_the_package_does_not_change_what_a_stored_run_predicts():
    _, test = competition()
    assert run("--set", "learners=['embedding']") == 0
    test.to_csv("new.csv", index=False)
    edited = Path(shutil.copytree(PACKAGE, "edited/swapstack"), "nn/embedding_network.py")
    edited.write_text(edited.read_text() + "DEEP_GAIN = 300\n")
    environment = os.environ | {"PYTHONPATH": str(Path("edited").resolve())}
    subprocess.run([sys.executable, "-m", "swapstack", *PREDICT], check=True, env=environment)
    assert Path("out.csv").read_bytes() == Path("run/submission.csv").read_bytes()


def test_config_repeats_a_run_with_the_features_that_made_it_and_train_takes_the_edit():
    competition()
    code = "def add_features(frame):\n    return frame.assign({}=frame['size'] * frame.rooms)\n"
    Path("mine.py").write_text(code.format("area"))
    assert run("--set", "features=mine.py", "--set", "learners=['lightgbm']") == 0
    Path("mine.py").write_text(code.format("volume"))
    assert main(["run", "--competition", "run/config.toml", "--output", "again"]) == 0
    assert main(["train", "lightgbm", "--output", "run"]) == 0
    for folder, name in (("again", "area"), ("run", "volume")):
        assert name in set(pd.read_csv(f"{folder}/importance.csv")["feature"])
    Path("mine.py").unlink()  # as a notebook's saved objects are, once its kernel ends
    assert main(["train", "lightgbm", "--output", "run"]) == 0
    assert "volume" in set(pd.read_csv("run/importance.csv")["feature"])


def test_blending_comparing_and_listing_run_nothing_from_the_folder():
    competition()
    Path("mine.py").write_text("def add_features(frame):\n    return frame\n")
    assert run("--set", "features=mine.py", "--set", "learners=['lightgbm']", output="runs/a") == 0
    for path in [*Path("runs/a/models").iterdir(), *Path("runs/a/code").iterdir()]:
        path.write_text("raise SystemExit(9)")
    assert main(["blend", "--output", "runs/a", "--set", "blend.method=mean"]) == 0
    assert main(["blend", "--output", "runs/a", "--set", "features=mine.py"]) == 0
    assert main(["blend", "--output", "runs/a", "--set", "features=other.py"]) == 2
    assert main(["blend", "runs/a", "--output", "runs/b"]) == 0
    assert main(["compare", "runs/a", "runs/b"]) == main(["runs"]) == 0


def test_predict_does_not_write_over_its_input(capsys):
    competition()
    assert run("--set", "learners=['lightgbm']") == 0
    for name in ("input/test.csv", "input/train.csv", "run/oof.csv"):
        assert main(["predict", "input/test.csv", "--output", "run", "--submission", name]) == 2
        assert "would replace" in capsys.readouterr().err


def test_feature_code_may_not_drop_rows(capsys):
    write(rows(100))
    Path("mine.py").write_text("def add_features(frame):\n    return frame.dropna()\n")
    assert main(["init", "input"]) == 0
    assert run("--set", "features=mine.py") == 2
    assert "the same rows" in capsys.readouterr().err
