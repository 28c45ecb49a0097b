"""No prediction may have seen its own row's label."""

import numpy as np
import pandas as pd
import pytest
from tables import competition, rows, run, scores, table, write

from swapstack.cli import main

EVERY_LEARNER = [
    *(
        "--set",
        "learners=['lightgbm', 'embedding', 'neighbours', 'dae_net', 'dae_lightgbm', 'lin']",
    ),
    *("--set", "lin.kind=sklearn.linear_model:Ridge", "--set", "neighbours={steps=10, bags=1}"),
    *("--set", "target_encode=pairs"),
]


def test_shuffled_labels_score_within_noise_of_zero():
    train = rows(3000)
    # Hundreds of small levels: any leak through target means or stacking would show.
    train["shop"] = [f"s{i}" for i in np.arange(3000) % 500]
    write(train.assign(y=np.random.default_rng(1).permutation(train["y"])))
    assert main(["init", "input", "--metric", "gini"]) == run(*EVERY_LEARNER) == 0
    standard_error = 2 / np.sqrt(3 * 3000)
    assert all(abs(gini) < 3 * standard_error for gini in scores().values()), scores()


@pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])
def test_a_folds_predictions_do_not_move_with_its_labels(task):
    train, _ = competition(task)
    fold = np.arange(len(train)) % 3
    pd.DataFrame({"id": train["id"], "fold": fold})[::-1].to_csv("folds.csv", index=False)
    options = ["--folds", "folds.csv", *EVERY_LEARNER]
    assert run(*options) == 0
    train.loc[fold == 1, "y"] = train["y"][fold == 1].to_numpy()[::-1]
    write(train)
    assert run(*options, output="changed") == 0

    before, after = (
        table(f"{name}/oof.csv").drop(columns=["id", "target"]) for name in ("run", "changed")
    )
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
    assert before["blend"][200:600].equals(after["blend"][200:600])
    assert not before["blend"][:200].equals(after["blend"][:200])
    assert before["blend"][600:].isna().all()
