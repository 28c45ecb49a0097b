"""Objects from a notebook's cells, and what a Run is."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler, TargetEncoder
from tables import rows

import swapstack
from swapstack import objects, usercode
from swapstack.cli import main
from swapstack.errors import InputError
from swapstack.runs import code

pytestmark = pytest.mark.usefixtures("without_plots")
SMALL = {"target": "y", "preset": "quick", "folds": {"count": 3}}
CELLS = """
import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin

SHIFT = 1
KINDS = {"red", "green", "blue", "pink"}

def shifted(values):
    return values + SHIFT

def features(frame):
    return frame.assign(known=frame["colour"].isin(KINDS) * frame["rooms"])

def error(y_true, y_pred):
    return np.abs(y_true - y_pred).mean()

class Sizes(TransformerMixin, BaseEstimator):
    def fit(self, X, y):
        return self

    def transform(self, X):
        return X[["size"]].fillna(0).to_numpy() ** 2

class Mean:
    def fit(self, X, y):
        self.mean = shifted(y.mean())

    def predict(self, X):
        return np.full(len(X), self.mean)
"""
RUN = """
import swapstack
from sklearn.linear_model import Ridge
from tables import rows

train, test = rows(200, "regression"), rows(20, seed=1).drop(columns="y")
run = swapstack.run(
    train, test, target="y", preset="quick", output="run", features=features, metric=error,
    learners=["mean", "ridge"], mean={"kind": Mean}, ridge={"kind": Ridge, "stages": [Sizes()]},
)
"""


def trained(cells, notebook):
    """Run the cells in that notebook, and name what was trained."""
    before = set(Path("run/models").glob("*"))
    exec(cells, notebook)
    return {path.name.split("-")[0] for path in set(Path("run/models").glob("*")) - before}


def test_a_cells_objects_are_cached_and_a_change_retrains_what_it_affects():
    notebook = {"__name__": "__main__"}
    assert trained(CELLS + RUN, notebook) == {"mean", "ridge", "sizes", "target_means", "ratios"}
    first = notebook["run"]
    assert trained(RUN, notebook) == set()
    assert trained("\n\n" + CELLS + RUN, notebook) == set()
    assert trained("SHIFT = 101" + RUN, notebook) == {"mean"}
    assert (notebook["run"].test["mean"] - first.test["mean"]).tolist() == pytest.approx([100] * 20)
    assert trained(CELLS.replace("** 2", "** 3") + RUN, notebook) == {"sizes", "ridge"}
    assert "ridge" in trained(CELLS.replace('* frame["rooms"]', '* frame["size"]') + RUN, notebook)

    assert swapstack.compare(first, notebook["run"]).metric == "error"
    assert len(swapstack.blend(first, notebook["run"], output="both").scores) == 5


def test_a_new_process_reuses_them_and_predicts_without_the_cells(repository, capsys):
    path = os.pathsep.join([str(repository / "tests"), os.environ.get("PYTHONPATH", "")])
    Path("cells.py").write_text(CELLS + RUN)
    subprocess.run([sys.executable, "cells.py"], check=True, env=os.environ | {"PYTHONPATH": path})
    Path("cells.py").unlink()
    rows(20, seed=1).to_csv("new.csv", index=False)
    assert main(["predict", "new.csv", "--output", "run", "--submission", "out.csv"]) == 0
    assert Path("out.csv").read_bytes() == Path("run/submission.csv").read_bytes()
    assert trained(CELLS + RUN, {"__name__": "__main__"}) == set()

    push = ["push", "--competition", "run/config.toml", "--set", "slug=titanic", "--dry-run"]
    assert main(push) == 2
    assert ".py" in capsys.readouterr().err


def test_an_object_from_another_python_is_refused_before_it_can_crash(monkeypatch):
    reference = objects.save(lambda: 1)
    monkeypatch.setattr(usercode, "PYTHON", "3.99")
    with pytest.raises(InputError, match="Use Python 3"):
        usercode.load_saved(Path(reference.rpartition(":")[0]))


def test_estimators_and_pipelines_are_taken_as_they_are():
    xgboost = pytest.importorskip("xgboost")
    train, test = rows(400).assign(w=1.0), rows(20, seed=1).drop(columns="y")
    encoder = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), ["colour"]), (TargetEncoder(), ["shop"])
    )
    learners = {
        "pipeline": make_pipeline(encoder, LogisticRegression()),
        "weighted": LogisticRegression(class_weight={0: 1, 1: 5}),
        "in_toml": {"kind": LogisticRegression, "class_weight": {"0": 1, "1": 5}},
        "plain": LogisticRegression(),
        "xgb": xgboost.XGBClassifier(n_estimators=10),
        "ours": swapstack.LightGBMClassifier(["rooms"], bags=1),
    }
    found = swapstack.run(train, test, weight="w", learners=[*learners], **learners, **SMALL)
    assert found.scores["score"].min() > 0.58
    assert found.oof["weighted"].equals(found.oof["in_toml"])
    assert found.oof["weighted"].mean() > found.oof["plain"].mean() + 0.1
    pd.testing.assert_frame_equal(found.predict(test), found.submission)
    assert not hasattr(learners["plain"], "coef_")


def test_a_splitter_or_an_array_gives_the_folds():
    train, settings = rows(90), {"target": "y", "learners": [Ridge()]}
    by_splitter = swapstack.run(train, folds=KFold(3), **settings)
    assert by_splitter.oof["fold"].tolist() == np.repeat([0, 1, 2], 30).tolist()
    for folds in (np.arange(90) % 2, pd.Series(np.arange(90) % 2), [0, 1] * 45):
        assert swapstack.run(train, folds=folds, **settings).oof["fold"].tolist() == [0, 1] * 45
    for folds in (np.zeros((90, 2)), np.arange(9000) % 2):
        with pytest.raises(InputError) as error:
            swapstack.run(train, folds=folds, **settings)
        assert len(str(error.value)) < 300


@pytest.mark.parametrize("init", [True, False], ids=["package", "namespace"])
def test_an_edit_of_the_users_package_retrains_and_the_earlier_run_keeps_its_code(
    monkeypatch, init
):
    Path("lib/mylib").mkdir(parents=True)
    if init:
        Path("lib/mylib/__init__.py").touch()
    Path("lib/mylib/models.py").write_text(
        "class M:\n"
        "    def fit(self, X, y): ...\n"
        "    def predict(self, X):\n"
        "        from .numbers import VALUE\n"
        "        return [VALUE] * len(X)\n"
    )
    monkeypatch.syspath_prepend(Path("lib").resolve())
    train, runs = rows(60, "regression"), []
    for value in (3, 4):
        Path("lib/mylib/numbers.py").write_text(f"VALUE = {value}\n")
        runs.append(swapstack.run(train, learners=["m"], m={"kind": "mylib.models:M"}, **SMALL))
    Path("lib").rename("gone")
    for value, run in zip((3, 4), runs, strict=True):
        assert run.oof["m"].tolist() == run.predict(train)["y"].tolist() == [value] * 60
    assert "mylib" not in sys.modules


def test_a_run_stays_itself_after_another_takes_its_folder_and_after_a_change_of_folder():
    train, test = rows(200), rows(10, seed=1).drop(columns="y")
    first = swapstack.run(train, test, learners=["m"], m=Ridge(1), **SMALL)
    before = first.submission
    second = swapstack.run(train, test, learners=["m"], m=Ridge(1e4), **SMALL)
    Path("elsewhere").mkdir()
    os.chdir("elsewhere")
    assert first.submission.equals(before) and first.predict(test).equals(before)
    assert not second.submission.equals(before)
    assert swapstack.compare(first, second).difference != 0


def test_frames_come_back_with_the_index_that_went_in():
    train = rows(200).set_axis([f"row {i}" for i in range(200)])
    train.loc["row 3", "y"] = None
    test = rows(10, seed=1).drop(columns="y").set_axis(range(50, 0, -5))
    sample = test[["id"]][::-1].assign(y=0.5)
    found = swapstack.run(train, test, sample_submission=sample, learners=[Ridge()], **SMALL)
    for run in (found, swapstack.load(found.folder), swapstack.blend(found, output="blend")):
        assert run.oof["id"].equals(train["id"].drop("row 3"))
        assert run.test.index.equals(test.index) and run.predict(test).index.equals(test.index)
        assert run.submission["y"].equals(run.predict(test)["y"][::-1])


def test_a_model_that_other_versions_trained_names_the_versions_to_install(monkeypatch):
    with monkeypatch.context() as kaggle:
        versions = code.library_versions() | {"scikit-learn": "1.0.0"}
        kaggle.setattr("swapstack.runs.workers.library_versions", lambda *_: versions)
        found = swapstack.run(rows(60), learners=[Ridge()], **SMALL)
    assert '"scikit-learn": "1.0.0"' in (found.folder / "model.json").read_text()
    monkeypatch.setitem(sys.modules, "sklearn.linear_model._ridge", None)
    with pytest.raises(InputError, match=r"pip install scikit-learn==1\.0\.0$"):
        found.predict(rows(5))


def test_a_function_is_shown_by_its_name_and_told_from_its_namesake(capsys):
    rows = pd.DataFrame({"x": np.arange(60) % 7, "y": np.arange(60) % 7 / 2})
    for power in (1, 2):

        def error(y, predictions, power=power):
            return np.mean(np.abs(y - predictions) ** power)

        settings = {"task": "regression", "preset": "quick", "learners": ["lightgbm"], "workers": 1}
        swapstack.run(rows, target="y", metric=error, output=f"runs/{power}", **settings)
    listed = swapstack.list_runs()
    assert listed["metric"].tolist() == ["error", "error"]
    assert listed["differences"].str.fullmatch(r"metric=error#\w{6}").all()
    assert listed["differences"].is_unique
    assert ".pickle" not in capsys.readouterr().out + Path("runs/1/report.html").read_text()
    with pytest.raises(InputError, match="were scored by"):
        swapstack.compare("runs/1", "runs/2")


def test_folds_as_scikit_learn_and_pandas_give_them():
    train = rows(90)
    settings = {"target": "y", "learners": [Ridge()]}
    assert swapstack.run(train, folds=2, **settings).oof["fold"].nunique() == 2
    splits = swapstack.run(train, folds=KFold(3).split(train), **settings)
    assert splits.oof["fold"].tolist() == [0] * 30 + [1] * 30 + [2] * 30

    fold = pd.Series(np.arange(90) % 2)
    shuffled = swapstack.run(train.sample(frac=1, random_state=0), folds=fold, **settings)
    assert shuffled.oof["fold"].sort_index().tolist() == fold.tolist()


def test_a_selector_of_strings_picks_them():
    def score(columns):
        encoder = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), columns))
        run = swapstack.run(rows(300), learners=[make_pipeline(encoder, Ridge())], **SMALL)
        return run.scores.score["pipeline"]

    assert score(make_column_selector(dtype_include=object)) == score(["colour", "shop"])


def test_a_catboost_object_keeps_its_settings():
    catboost = pytest.importorskip("catboost")
    model = catboost.CatBoostClassifier(30, cat_features=["shop", "colour"])
    run = swapstack.run(rows(300), learners=["cat"], cat={"kind": model, "frame": True}, **SMALL)
    assert run.scores.score["cat"] > 0.8
    assert [path.name for path in Path().iterdir()] == ["runs"]


def test_a_stage_gives_features_for_each_target():
    class Mean:
        def fit(self, X, y):
            self.mean = y.mean()

        def transform(self, X):
            return pd.DataFrame({"mean": self.mean}, X.index)

    train = rows(90).assign(y=np.arange(90.0), z=-np.arange(90.0))
    run = swapstack.run(train, target=["y", "z"], learners=[Ridge()], stages=[Mean()], refit=True)
    assert run.features("mean", train).iloc[0].to_dict() == {"y.mean": 44.5, "z.mean": -44.5}


def test_tuning_scores_as_a_run_does_and_gives_the_object_back():
    pytest.importorskip("optuna")
    model = make_pipeline(make_column_transformer((OneHotEncoder(), ["colour"])), Ridge())
    mine = {"kind": model, "search": {"ridge__alpha": [1.0, 1e3]}}
    settings = SMALL | {"metric": "f1", "learners": ["mine"], "output": "run"}
    best = swapstack.tune("mine", rows(200), trials=1, mine=mine, **settings)
    assert best == {"kind": model}
    score = swapstack.run(rows(200), mine=best, **settings).scores.score["mine"]
    assert f"f1 {score:.5f}" in Path("run/tuning/mine.toml").read_text()


def test_the_autoencoder_is_tuned_by_a_learners_score_and_the_finished_run_keeps_its_own():
    pytest.importorskip("optuna")
    train, ridge = rows(200), {"kind": Ridge(), "stages": ["dae"]}
    settings = SMALL | {"learners": ["ridge"], "ridge": ridge, "device": "cpu", "output": "run"}
    dae = {"hidden": [8], "epochs": 1}
    run = swapstack.run(train, dae=dae | {"swap_rate": 0.5}, **settings)
    before = run.features("dae", train)
    best = swapstack.tune(
        "dae", train, trials=2, dae=dae | {"search": {"swap_rate": [0.5]}}, **settings
    )
    assert {"hidden", "epochs"} <= best.keys() <= {"hidden", "epochs", "swap_rate"}
    assert "2 trials" in Path("run/tuning/dae.toml").read_text()
    assert run.features("dae", train).equals(before)


def test_a_pipeline_with_no_step_for_strings_gets_numbers(capsys):
    model = make_pipeline(StandardScaler(), LogisticRegression())
    assert swapstack.run(rows(300), learners=[model], **SMALL).scores.score["pipeline"] > 0.8
    assert capsys.readouterr().err.count("gets standardised numbers") == 1
    with pytest.raises(InputError, match="could not convert"):
        swapstack.run(rows(300), learners=["m"], m={"kind": model, "frame": True}, **SMALL)


def test_a_pipeline_with_no_step_for_gaps_gets_numbers_even_if_one_test_row_has_the_only_gap():
    train, test = (rows(count)[["size", "rooms", "y"]].dropna() for count in (300, 20))
    test.iloc[7, 0] = np.nan
    model = make_pipeline(StandardScaler(), LogisticRegression())
    run = swapstack.run(train, test.drop(columns="y"), learners=[model], **SMALL)
    assert run.test["pipeline"].between(0, 1).all()


@pytest.mark.filterwarnings("error::FutureWarning")
def test_a_librarys_objects_are_given_nothing_that_it_deprecates():
    trees = LGBMClassifier(n_estimators=50, early_stopping_round=5, verbose=-1)
    encoder = make_column_transformer((TargetEncoder(), ["shop"]))
    run = swapstack.run(rows(300), learners=[trees], stages=[encoder], **SMALL)
    assert run.scores.score["lgbmclassifier"] > 0.8
