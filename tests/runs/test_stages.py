"""Stages, and what a learner is shown."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from tables import rows

import swapstack
from swapstack.errors import InputError

pytestmark = pytest.mark.usefixtures("without_plots")
SMALL = {"target": "y", "preset": "quick", "device": "cpu", "folds": {"count": 3}}
DAE = {"hidden": [16, 8], "epochs": 2}
SPY = """
import json

def note(what, X):
    columns = X.dtypes.astype(str).to_dict() if hasattr(X, "dtypes") else X.shape[1]
    with open(LOG, "a") as file:
        print(json.dumps([what, len(X), columns]), file=file)

class Stage:
    def fit_transform(self, X, y):
        note("fit_transform", X)
        self.means = y.groupby(X["colour"], observed=True).mean()
        return self.made(X)

    def transform(self, X):
        note("transform", X)
        return self.made(X)

    def made(self, X):
        pair = X["colour"].astype(str) + X["rooms"].astype(str)
        made = X.assign(by_colour=X["colour"].map(self.means), pair=pair, rooms=-X["rooms"])
        return made.sort_values("size")

class Learner:
    def fit(self, X, y):
        note("fit", X)

    def predict(self, X):
        return X["by_colour"] if hasattr(X, "by_colour") else [0] * len(X)
"""


@pytest.fixture
def spy():
    log = Path("log").resolve()
    Path("spy.py").write_text(f"LOG = {str(log)!r}\n{SPY}")

    def calls(what):
        found = pd.read_json(log, lines=True).to_numpy().tolist()
        return [(count, columns) for own, count, columns in found if own == what]

    return calls


def test_a_stage_is_fitted_once_a_fold_and_its_columns_join_every_learners(spy):
    train, test = rows(300, "regression"), rows(40, seed=1).drop(columns="y")
    framed = {"kind": "spy.py:Learner", "frame": True}
    found = swapstack.run(
        train,
        test,
        stages=["mine"],
        mine={"kind": "spy.py:Stage"},
        learners=["a", "b", "lightgbm"],
        a=framed,
        b=framed | {"columns": ["by_*", "shop"]},
        **SMALL,
    )
    assert [count for count, _ in spy("fit_transform")] == [200] * 3
    assert [count for count, _ in spy("transform")] == [100, 40] * 3
    everything, chosen = (columns for _, columns in spy("fit")[:2])
    assert list(everything) == [
        "size",
        "rooms",
        "colour",
        "shop",
        "mine.rooms",
        "by_colour",
        "pair",
    ]
    assert everything["pair"] == everything["shop"] == "category"
    assert chosen == {"shop": "category", "by_colour": "float32"}
    assert "by_colour" in (found.folder / "importance.csv").read_text()

    oof = found.oof.assign(colour=train["colour"])
    means = oof[oof["fold"] != 0].groupby("colour")["target"].mean()
    own = oof[oof["fold"] == 0]
    assert own["a"].tolist() == pytest.approx(own["colour"].map(means).tolist())
    pd.testing.assert_frame_equal(found.predict(test), found.submission)
    assert found.features("mine", test)["rooms"].equals(-test["rooms"].astype(np.float32))


def test_columns_hide_the_rest_from_a_learners_own_stages_too(spy):
    train = rows(300, "regression")
    learners = {
        "plain": {"kind": "spy.py:Learner", "columns": ["rooms"]},
        "lightgbm": {"columns": ["rooms"]},
        "dae_net": {"columns": ["rooms"], "epochs": 2},
    }
    found = swapstack.run(train, learners=[*learners], **learners, dae=DAE, metric="r2", **SMALL)
    assert spy("fit")[0] == (200, 1)
    assert found.scores["score"].max() < 0.05  # rooms is the one column that tells nothing


def test_any_learner_can_have_the_autoencoders_features_and_a_moved_run_gives_them():
    train, test = rows(600), rows(30, seed=1).drop(columns="y").set_axis(range(90, 0, -3))
    ridge = {"kind": Ridge, "stages": ["dae"], "columns": ["dae_*"]}
    found = swapstack.run(train, test, learners=["ridge"], ridge=ridge, dae=DAE, **SMALL)
    assert found.scores.loc["ridge", "score"] > 0.7
    features = found.features("dae", test)
    assert list(features) == [f"dae_{i}" for i in range(24)]
    assert features.index.equals(test.index) and features.std().max() > 0.1

    moved = swapstack.load(shutil.move(found.folder, "pulled"))
    stored = {path: path.stat().st_mtime_ns for path in Path("pulled").rglob("*")}
    pd.testing.assert_frame_equal(moved.features("dae", test), features)
    assert stored == {path: path.stat().st_mtime_ns for path in Path("pulled").rglob("*")}
    with pytest.raises(InputError, match="Did you mean 'dae'"):
        moved.features("dea", test)


def test_a_stage_that_is_trained_by_itself_gives_its_features():
    train = rows(200)
    assert swapstack.train("dae", train, dae=DAE, **SMALL).features("dae", train).shape == (200, 24)


def test_a_stage_gets_texts_and_dates_as_they_are_and_may_build_on_another():
    words = np.random.default_rng(0).choice([f"word{i}" for i in range(300)], (400, 6))
    train = pd.DataFrame({"note": [" ".join(row) for row in words]})
    train["day"] = pd.date_range("2024-01-01", periods=400)
    train["y"] = train["day"].dt.day_of_year + 0.0
    Path("mine.py").write_text(
        "class Day:\n"
        "    def fit(self, X, y): assert X.note.str.count(' ').eq(5).all()\n"
        "    def transform(self, X): return X.day.dt.day_of_year.to_numpy()\n"
    )
    found = swapstack.run(
        train,
        learners=["m"],
        m={"kind": Ridge, "alpha": 1e-6, "stages": ["scaled"], "columns": ["d_0"]},
        scaled={"kind": "sklearn.preprocessing:MinMaxScaler", "stages": ["d"], "columns": ["d_0"]},
        d={"kind": "mine.py:Day"},
        **SMALL,
    )
    assert found.scores.loc["m", "score"] < 0.01


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"lightgbm": {"columns": ["sise"]}}, "lightgbm.columns: .*Did you mean 'size'"),
        ({"lightgbm": {"columns": "size"}}, "list of names"),
        ({"stages": ["embedding"]}, "take it out of `stages`"),
        ({"stages": ["history"]}, "history has nothing to work on"),
        ({"stages": ["absent"]}, "no learner, stage or table 'absent'"),
        ({"stages": ["s"], "s": {"kind": "sklearn.linear_model:Ridge"}}, "method `transform`"),
        ({"stages": ["s"], "s": {"kind": "target_means", "stages": ["s"]}}, "built on itself"),
        ({"stages": ["s"], "s": {"kind": "mine.py:Short"}}, "got 66 rows and gave 65"),
    ],
)
def test_a_bad_stage_is_named(settings, message):
    Path("mine.py").write_text(
        "class Short:\n def fit(self, X, y): ...\n def transform(self, X): return X[1:]\n"
    )
    with pytest.raises(InputError, match=message):
        swapstack.run(rows(99), learners=["lightgbm"], **SMALL, **settings)


def test_rows_of_no_weight_change_nothing():
    train, test = rows(300, "regression").assign(w=1), rows(20, seed=1).drop(columns="y")
    train.loc[::10, ["w", "size"]] = 0, 1e6
    settings = SMALL | {"weight": "w", "learners": ["m"], "m": Ridge()}
    wild = swapstack.run(train, test, **settings)
    tame = swapstack.run(train.assign(size=train["size"].clip(upper=3)), test, **settings)
    assert wild.test["m"].tolist() == pytest.approx(tame.test["m"].tolist(), rel=0.02)
