"""Runs from Python, and learners of any kind."""

import sys
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from tables import TINY, competition, rows, run, scores, table

import swapstack
from swapstack.cli import main
from swapstack.errors import InputError

pytestmark = pytest.mark.usefixtures("without_plots")
RIDGE = {"learners": ["ridge"], "ridge": {"kind": "sklearn.linear_model:Ridge", "alpha": 3}}


def test_frames_paths_and_the_command_give_one_result():
    train, test = competition()
    frames = swapstack.run(train, test, target="y", output="frames", **RIDGE)
    paths = swapstack.run("input/train.csv", Path("input/test.csv"), output="paths", **RIDGE)
    assert main(["run", "--competition", "paths/config.toml", "--output", "command"]) == 0
    for other in (paths, swapstack.load("command")):
        pd.testing.assert_frame_equal(frames.oof, other.oof)
        pd.testing.assert_frame_equal(frames.submission, other.predict(test))
    assert frames.oof["id"].tolist() == train["id"].tolist()  # with their leading zeros
    assert frames.scores.loc["ridge", "score"] > 0.85
    assert list(frames.test) == ["id", "ridge", "blend"]


def test_an_estimator_object_is_a_learners_table():
    found = swapstack.run(rows(300), target="y", learners=["m"], m=LogisticRegression(C=0.5))
    table = tomllib.loads((found.folder / "config.toml").read_text())["m"]
    assert table["C"] == 0.5 and table["kind"].endswith(":LogisticRegression")
    assert found.scores.loc["m", "score"] > 0.8


def test_a_classifier_is_refused_for_a_numeric_target():
    with pytest.raises(InputError, match="Choose a regressor"):
        swapstack.run(rows(99, "regression"), target="y", learners=["m"], m=LogisticRegression())


@pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])
def test_every_kind_of_learner_joins_one_blend(task):
    pytest.importorskip("catboost"), pytest.importorskip("xgboost")
    train, test = rows(500, task), rows(30, task, 1).drop(columns="y")
    learners = {
        "deep": {"kind": "lightgbm", "max_depth": 12},
        "catboost": {"iterations": 40, "depth": 3, "learning_rate": 0.2},
        "xgboost": {"max_depth": 3, "learning_rate": 0.2},
        "ridge": RIDGE["ridge"],
        "svm": {"kind": f"sklearn.svm:Linear{'SVC' if task != 'regression' else 'SVR'}", "C": 99},
    }
    metric = "r2" if task == "regression" else "accuracy"
    settings = {"metric": metric, "preset": "quick", "device": "cpu", "folds": {"count": 3}}
    found = swapstack.run(train, test, target="y", learners=[*learners], **learners, **settings)
    assert list(found.scores.index) == [*learners, "blend"]
    assert found.scores["score"].min() > 0.5
    pd.testing.assert_frame_equal(found.predict(test), found.submission)


@pytest.mark.parametrize("kind", ["catboost", "xgboost"])
def test_an_extra_refuses_a_misspelt_parameter_and_says_how_to_install(kind, monkeypatch):
    pytest.importorskip(kind)
    with pytest.raises(InputError, match=f"Did you mean '{kind}.max_depth'"):
        swapstack.run(rows(99), learners=[kind], **{kind: {"max_dept": 3}})
    monkeypatch.delitem(sys.modules, f"swapstack.learners.{kind}")
    monkeypatch.setitem(sys.modules, kind, None)
    with pytest.raises(InputError, match=rf"pip install .\.\[{kind}\]"):
        swapstack.run(rows(99), learners=[kind])


def test_several_targets_with_weights_and_extra_rows():
    def two(count, seed):
        return rows(count, "regression", seed).assign(
            z=lambda f: -f["y"] / 7, w=lambda f: f["rooms"]
        )

    train, test = two(300, 0), two(40, 1)
    extra = two(200, 2).drop(columns=["id", "shop"])
    found = swapstack.run(
        train,
        test.drop(columns=["y", "z", "w"]),
        target=["y", "z"],
        weight="w",
        extra=extra,
        metric="r2",
        learners=["lightgbm"],
        preset="quick",
    )
    assert len(found.oof) == 300
    for name in ("y", "z"):
        assert np.corrcoef(found.submission[name], test[name])[0, 1] > 0.7


def test_new_rows_get_half_from_the_model_of_all_rows():
    Path("m.py").write_text(
        "class Count:\n"
        "    def fit(self, X, y): self.rows = len(X)\n"
        "    def predict(self, X): return [self.rows] * len(X)\n"
    )
    train, test = rows(100, "regression"), rows(5, seed=1).drop(columns="y")
    for refit, rows_seen in ((True, 90), (False, 80)):
        found = swapstack.run(train, test, learners=["m"], m={"kind": "m.py:Count"}, refit=refit)
        assert found.test["m"].tolist() == pytest.approx([rows_seen] * 5)


def test_an_error_in_the_users_learner_shows_their_line():
    Path("m.py").write_text(
        "class M:\n    def fit(self, X, y): 1 / 0\n    def predict(self): ...\n"
    )
    with pytest.raises(InputError, match=r"m\.py, line 2: def fit"):
        swapstack.run(rows(99), target="y", learners=["m"], m={"kind": "m.py:M"})


def test_tuning_prunes_resumes_and_prints_a_table_that_runs(capsys):
    pytest.importorskip("optuna")
    competition("regression")
    own = ["--set", "learners=['r']", "--set", "r={kind='sklearn.linear_model:Ridge', alpha=1e5}"]
    tune = ["tune", "r", *TINY, *own, "--output", "run"]
    assert main(tune) == 2
    assert "no search space" in capsys.readouterr().err

    tune += ["--set", "r.search.alpha={low=0.1, high=1e6, log=true}"]
    assert main([*tune, "--trials", "5"]) == 0
    capsys.readouterr()
    assert main([*tune, "--trials", "14"]) == 0
    printed = capsys.readouterr()
    assert "[6/14]" in printed.err and "[5/14]" not in printed.err and "pruned" in printed.err
    assert "optimistic" in printed.out
    alpha = tomllib.loads(printed.out)["r"]["alpha"]
    assert alpha < 1000
    assert run(*own, "--set", f"r.alpha={alpha}") == 0
    assert f"{scores()['r']:.5f}" in printed.out
    assert len(table("run/submission.csv")) == 100


def test_a_trial_that_fails_does_not_end_the_search(capsys):
    pytest.importorskip("optuna")
    ridge = RIDGE["ridge"] | {"search": {"solver": ["lbfgs"]}}  # which needs positive=True
    best = swapstack.tune("ridge", rows(99), trials=3, learners=["ridge"], ridge=ridge)
    assert best == RIDGE["ridge"]
    assert capsys.readouterr().err.count("the search goes on") == 2


def test_a_class_imported_from_the_users_own_module_is_carried_by_the_run(monkeypatch):
    code = "class Flat:\n def fit(self, X, y): ...\n def predict(self, X): return [{}] * len(X)\n"
    Path("flat.py").write_text(code.format(3))
    monkeypatch.syspath_prepend(Path.cwd())
    train = rows(99, "regression")
    found = swapstack.run(train, target="y", learners=["m"], m={"kind": "flat:Flat"})
    Path("flat.py").write_text(code.format(4))
    assert found.predict(train)["y"].tolist() == pytest.approx([3] * 99)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"kind": "sklearn.naive_bayes:MultinomialNB"}, "Negative values"),
        ({"kind": "sklearn.linear_model:Ridge", "alpha": None}, "alpha"),
    ],
)
def test_a_library_model_that_cannot_run_says_why(table, message):
    with pytest.raises(InputError, match=message):
        swapstack.run(rows(99), target="y", learners=["m"], m=table)


def test_an_infinite_cell_is_a_gap_for_a_library_model():
    train = rows(300).assign(ratio=lambda f: f["size"] / (f["rooms"] - 1))
    assert swapstack.run(train, target="y", **RIDGE).scores.loc["ridge", "score"] > 0.8


def test_a_group_without_weight_is_not_stopped_on():
    train = rows(600, "regression").assign(w=lambda f: (f["rooms"] > 1) * 1)
    settings = {"folds": {"kind": "group", "by": "rooms"}, "preset": "quick", "metric": "r2"}
    found = swapstack.run(train, target="y", weight="w", learners=["lightgbm"], **settings)
    assert found.scores.loc["lightgbm", "score"] > 0.45
