import json
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from tables import BRIEF, MODELS, TINY, competition, rows, run, scores, table, write

from swapstack.cli import main


def test_a_binary_run_writes_the_contracts_files(capsys):
    train, test = competition()
    write(None, sample=pd.DataFrame({"y": 0.5, "id": test["id"][::-1]}))
    assert run() == 0

    oof, predicted, submission = map(table, ["run/oof.csv", "run/test.csv", "submissions/run.csv"])
    assert list(oof) == ["id", "target", "fold", *MODELS]
    assert oof[["id", "target"]].to_numpy().tolist() == train[["id", "y"]].to_numpy().tolist()
    assert list(predicted) == ["id", *MODELS]
    assert list(submission) == ["y", "id"]
    assert submission.to_numpy().tolist() == predicted[["blend", "id"]][::-1].to_numpy().tolist()
    for name, score in scores().items():
        assert score == pytest.approx(metrics.roc_auc_score(oof["target"] == "Yes", oof[name]))
        assert score > 0.8
    assert f"{scores()['blend']:.4f}" in capsys.readouterr().out


def test_a_multiclass_run_fills_a_column_for_each_class():
    _, test = competition("multiclass")
    write(None, sample=test[["id"]].assign(y_mid=0.3, y_high=0.3, y_low=0.4))
    assert run() == 0
    oof, predicted, submission = map(table, ["run/oof.csv", "run/test.csv", "run/submission.csv"])
    for name, score in scores().items():
        columns = [f"{name}:{label}" for label in ("high", "low", "mid")]
        assert score == pytest.approx(metrics.log_loss(oof["target"], oof[columns]))
        assert score < 1.0  # guessing gives 1.09
    assert list(submission) == ["id", "y_mid", "y_high", "y_low"]
    assert submission["y_low"].equals(predicted["blend:low"])


@pytest.mark.parametrize("task", ["binary", "multiclass"])
def test_accuracy_submits_labels_as_the_user_spells_them(task):
    competition(task, 600, "--metric", "accuracy")
    assert run("--set", "learners=['lightgbm']") == 0
    assert (table("run/submission.csv")["y"] == rows(100, task, seed=1)["y"]).mean() > 0.6


@pytest.mark.parametrize(
    ("metric", "reference"),
    [
        ("rmse", metrics.root_mean_squared_error),
        ("rmsle", metrics.root_mean_squared_log_error),
        ("mae", metrics.mean_absolute_error),
    ],
)
def test_a_regression_run_predicts_on_the_targets_scale(metric, reference):
    train, _ = competition("regression", 600, "--metric", metric)
    assert run() == 0
    oof, guess = table("run/oof.csv"), reference(train["y"], [train["y"].mean()] * 600)
    for name, score in scores().items():
        assert score == pytest.approx(reference(oof["target"], oof[name]))
        assert score < 0.9 * guess
    truth = rows(100, "regression", seed=1)["y"]
    assert reference(truth, table("run/submission.csv")["y"]) < 0.8 * guess


def test_the_stored_config_repeats_the_run_and_another_seed_does_not():
    competition(count=200)
    assert run(*BRIEF) == run(*BRIEF, "--seed", "1", output="other") == 0
    assert main(["run", "--competition", "run/config.toml", "--output", "again"]) == 0
    first, again, other = (
        Path(name, "submission.csv").read_bytes() for name in ("run", "again", "other")
    )
    assert first == again != other


def test_stages_one_at_a_time_give_the_whole_runs_submission(repository):
    competition(count=200)
    assert run(*BRIEF, output="whole") == run(*BRIEF, command=("train", "dae")) == 0
    script = [sys.executable, repository / "scripts/train_embedding.py", "--output", "run"]
    subprocess.run(script, check=True)
    assert list(scores()) == ["embedding", "blend"]
    assert not Path("run/submission.csv").exists()
    for stage in (
        *(["train", name] for name in ("lightgbm", "neighbours", "dae_net", "dae_lightgbm")),
        ["blend"],
    ):
        assert main([*stage, "--output", "run"]) == 0
    assert Path("run/submission.csv").read_bytes() == Path("whole/submission.csv").read_bytes()


def test_no_id_and_no_test_file_are_ordinary():
    write(rows(300).drop(columns="id"))
    assert main(["init", "input"]) == run() == 0
    assert table("run/oof.csv")["id"].tolist() == [str(i) for i in range(300)]
    assert table("run/test.csv").empty
    assert not Path("submissions").exists()


def test_a_sample_may_number_rows_that_have_no_id():
    sample = pd.DataFrame({"RowId": range(1, 51), "y": 0.5})
    write(rows(300).drop(columns="id"), rows(50).drop(columns=["id", "y"]), sample)
    assert main(["init", "input"]) == run("--set", "learners=['lightgbm']") == 0
    assert main(["predict", "input/test.csv", "--output", "run", "--submission", "new.csv"]) == 0
    assert table("run/submission.csv")["RowId"].equals(sample["RowId"])
    assert Path("new.csv").read_text() == Path("run/submission.csv").read_text()


def test_awkward_columns_and_test_rows_run():
    def awkward(frame):
        frame = frame.rename(columns={"size": 'größe, "m²" [x]', "colour": "<script>{a:1}$_$"})
        return frame.assign(same=1, empty=np.nan, holed=np.where(frame["rooms"] > 2, 1, np.nan))

    train, test = awkward(rows(300)), awkward(rows(20, seed=1)).drop(columns="y")
    train["floor_code"], test["floor_code"] = train["rooms"], [*test["rooms"][1:], "attic"]
    test.loc[0, ["rooms", 'größe, "m²" [x]', "shop", "empty"]] = [np.nan, 1e300, "new", 3]
    test.loc[1, ["<script>{a:1}$_$", 'größe, "m²" [x]', "id"]] = [np.nan, -np.inf, 'a,"b"']
    write(train, test)
    assert main(["init", "input"]) == run() == 0
    assert table("run/submission.csv")["id"].equals(test["id"])
    assert table("run/test.csv")[MODELS].stack().between(0, 1).sum() == 20 * 6
    page = Path("run/report.html").read_text()
    assert "&lt;script&gt;" in page
    assert "<script" not in page
    assert "src=" not in page  # it needs no other file


@pytest.mark.parametrize("columns", [["size"], ["colour"]])
def test_one_kind_of_column_is_enough(columns):
    write(rows(400)[[*columns, "y"]].dropna())
    assert main(["init", "input"]) == run() == 0
    assert scores()["blend"] > 0.6


def test_tens_of_thousands_of_levels_are_pooled_and_used():
    random = np.random.default_rng(0)
    user = np.append(random.integers(300, size=6000), np.arange(300, 20_300))
    y = random.random(len(user)) < np.where(user < 300, 0.1 + 0.8 * (user % 2), 0.5)
    write(pd.DataFrame({"user": [f"u{i}" for i in user], "y": y}))
    assert (
        main(["init", "input"])
        == run("--set", "learners=['lightgbm', 'embedding', 'dae_net']")
        == 0
    )
    regulars = table("run/oof.csv")[:6000]
    for name, least in (("lightgbm", 0.85), ("embedding", 0.85), ("dae_net", 0.8)):
        assert metrics.roc_auc_score(regulars["target"], regulars[name]) > least


def test_the_demo_marks_all_that_it_writes(capsys):
    assert (
        main(
            ["run", "--demo", *TINY, "--set", "demo_train_rows=1500", "--set", "demo_test_rows=50"]
        )
        == 0
    )
    assert "best possible Gini" in capsys.readouterr().err
    assert sorted(path.name for path in Path().iterdir()) == ["runs", "submissions"]
    for path in [
        *Path().rglob("test.csv"),
        *Path().rglob("oof.csv"),
        *Path().glob("submissions/*"),
    ]:
        assert "demo" in str(path)
        assert table(path)["id"].str.startswith("demo-").all()
    assert json.loads(Path("runs/demo-quick/summary.json").read_text())["demo"]
    assert tomllib.loads(Path("runs/demo-quick/config.toml").read_text())["demo"]


def test_real_rows_run(real_data):
    assert run("--input", str(real_data / "porto-head")) == 0
    sample = table(real_data / "porto-head/sample_submission.csv")
    assert table("run/submission.csv")["id"].equals(sample["id"])
    assert scores()["blend"] > 0.15
