"""No prediction may have seen its own row's label."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from tables import BRIEF, rows, run, scores, table, write

from swapstack import kinds
from swapstack.cli import main
from swapstack.learners.base import Learner

pytestmark = pytest.mark.usefixtures("without_plots")
MINE = """
class Leaky:
    def fit(self, X, y):
        self.means = y.groupby(X["shop"], observed=False).mean()

    def transform(self, X):
        return X["shop"].map(self.means).astype(float).rename("leaky mean")
"""


def every_kind():
    """Options for each built-in learner and stage, both kinds of dae_net, and the user's own."""
    pytest.importorskip("catboost"), pytest.importorskip("xgboost")
    Path("mine.py").write_text(MINE)
    learners = [kind for kind in kinds.KINDS if issubclass(kinds.built_in(kind), Learner)]
    stages = [kind for kind in kinds.KINDS if kind not in learners and kind != "history"]
    settings = [
        f"learners={[*learners, 'frozen', 'linear', 'leaky']}",
        "frozen={kind='dae_net', fine_tune=false, hidden=[8], epochs=2}",
        f"linear={{kind='sklearn.linear_model:Ridge', stages={stages}}}",
        "leaky={kind='sklearn.linear_model:Ridge', stages=['mine']}",
        "mine.kind=mine.py:Leaky",
        "target_encode=[['colour', 'rooms']]",
        "extra=['extra.csv']",
        "catboost={rounds=20, depth=3}",
        "xgboost.rounds=20",
    ]
    return [word for setting in settings for word in ("--set", setting)]


def with_notes(frame, seed=0):
    """A text that tells of the colour, and a price whose values repeat."""
    random = np.random.default_rng(seed)
    words = random.choice([f"word{i}" for i in range(200)], (len(frame), 6))
    notes = [" ".join([colour, *own]) for colour, own in zip(frame["colour"], words, strict=True)]
    return frame.assign(note=notes, price=random.integers(60, size=len(frame)) / 4)


def test_shuffled_labels_score_within_noise_of_zero():
    train = with_notes(rows(2000))
    # Hundreds of small levels: any leak through target means or stacking would show.
    train["shop"] = [f"s{i}" for i in np.arange(2000) % 400]
    train["y"] = np.random.default_rng(1).permutation(train["y"])
    write(train)
    train[::4].drop(columns="id").to_csv("extra.csv", index=False)  # copies of training rows
    assert main(["init", "input", "--metric", "gini"]) == run(*every_kind()) == 0
    # Out of fold, two rows each teach the other's model, which doubles the variance of a score.
    standard_error = np.sqrt(2) * 2 / np.sqrt(3 * 2000)
    assert all(abs(gini) < 3 * standard_error for gini in scores().values()), scores()


@pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])
def test_a_folds_predictions_do_not_move_with_its_labels(task):
    train = with_notes(rows(450, task))
    write(train)
    with_notes(rows(100, task, seed=2), 2).drop(columns="id").to_csv("extra.csv", index=False)
    fold = np.arange(len(train)) % 3
    pd.DataFrame({"id": train["id"], "fold": fold})[::-1].to_csv("folds.csv", index=False)
    options = ["--folds", "folds.csv", *every_kind(), *BRIEF]
    assert main(["init", "input"]) == run(*options) == 0
    train.loc[fold == 1, "y"] = train["y"][fold == 1].to_numpy()[::-1]
    write(train)
    shutil.copytree("run", "changed")  # so that the autoencoder is trained once
    assert run(*options, output="changed") == 0
    trained = json.loads(Path("run/summary.json").read_text())["seconds"]
    assert set(kinds.KINDS) - set(trained) == {"history"}  # which the next test has

    before = table("run/oof.csv").drop(columns=["id", "target"])
    after = table("changed/oof.csv").drop(columns=["id", "target"])
    assert before.pop("fold").tolist() == after.pop("fold").tolist() == fold.tolist()
    # The blend's weights come from the other folds' predictions, which do move.
    learners = [name for name in before if not name.startswith("blend")]
    pd.testing.assert_frame_equal(
        before.loc[fold == 1, learners], after.loc[fold == 1, learners], check_exact=True
    )
    assert (before != after)[fold != 1].any().all()


def test_time_folds_never_learn_from_the_future():
    train = rows(800).assign(day=pd.date_range("2020-01-01", periods=800)[::-1])
    write(train, rows(50, seed=1).drop(columns="y").assign(day="2023-01-01"))
    assert main(["init", "input", "--set=folds.kind=time", "--set=folds.by=day"]) == run() == 0
    train.loc[:399, "y"] = train["y"][:400].to_numpy()[::-1]  # the later half
    write(train)
    assert run(output="changed") == 0

    before, after = table("run/oof.csv"), table("changed/oof.csv")
    assert before["fold"].fillna(-1).tolist() == np.repeat([2, 1, 0, -1], 200).tolist()
    # The blend's weights come from the other folds, later ones too.
    learners = before.columns.drop(["id", "target", "fold", "blend"])
    assert before[learners][200:600].equals(after[learners][200:600])
    assert (before[learners][:200] != after[learners][:200]).any().all()
    assert before["blend"][600:].isna().all()
