from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from made_up import finished, predictions
from scipy.special import expit, logit

from swapstack.ensemble.crossfit import blend_folds, decide_folds, score_so_far


@pytest.mark.parametrize(
    ("kind", "metric"),
    [("binary", "auc"), ("multiclass", "logloss"), ("regression", "rmse"), ("regression", "mae")],
)
def test_weights_are_inverse_variances_and_stay_near_equal_without_evidence(kind, metric):
    many, few = (
        blend_folds(predictions({"a": 0.5, "b": 1}, kind, metric, rows), "weights")[0].weights
        for rows in (20_000, 8)
    )
    assert many == pytest.approx({"a": 0.8, "b": 0.2}, abs=0.04)
    assert few == pytest.approx({"a": 0.5, "b": 0.5}, abs=0.1)


def test_a_copy_shares_the_originals_weight_and_changes_nothing():
    p = predictions({"a": 0.5, "b": 1})
    before, oof = blend_folds(p, "weights")
    after, again = blend_folds(replace(p, oof=p.oof | {"copy": p.oof["a"].copy()}), "weights")
    assert after.weights["a"] == after.weights["copy"] == before.weights["a"] / 2
    np.testing.assert_allclose(again, oof)


def test_under_confident_members_are_sharpened():
    p = predictions({"a": 0.1, "b": 0.1}, metric="logloss", rows=20_000)
    timid = replace(p, oof={name: expit(logit(own) / 2) for name, own in p.oof.items()})
    assert blend_folds(timid, "weights")[0].scale == pytest.approx(2, abs=0.15)


def test_the_competitions_metric_overrules_the_smooth_loss():
    Path("mine.py").write_text("def pinball(y, p): return ((y - p) * (0.9 - (y < p))).mean()")
    p = predictions({"centre": 0, "high": 0}, "regression", "mine.py:pinball")
    p.oof["high"] += 1.28
    assert blend_folds(p, "weights")[0].weights["high"] > 0.7


@pytest.mark.parametrize("metric", ["auc", "balanced_accuracy"])
def test_on_random_labels_many_members_score_at_chance(metric):
    p = predictions({str(i): 5 for i in range(100)}, metric=metric, rows=3000)
    p = replace(p, y=np.random.default_rng(5).permutation(p.y))
    decided = decide_folds(p, blend_folds(p, "weights")[1])
    assert p.score(decided, p.scored) == pytest.approx(0.5, abs=0.03)


def test_a_folds_labels_move_neither_its_blend_nor_its_decision():
    p = predictions({"a": 0.5, "b": 1}, metric="f1")
    changed = replace(p, y=np.where(p.fold[:, None] == 2, 1 - p.y, p.y))
    before, after = (blend_folds(own, "weights")[1] for own in (p, changed))
    np.testing.assert_array_equal(before[p.fold == 2], after[p.fold == 2])
    assert (before[p.fold == 3] != after[p.fold == 3]).any()
    labels = [decide_folds(own, p.oof["a"])[p.fold == 2] for own in (p, changed)]
    np.testing.assert_array_equal(*labels)


def test_a_single_fold_is_weighed_without_a_rows_own_label():
    p = predictions({"good": 0.1, "bad": 5}, "regression", "rmse")
    p = replace(p, fold=np.zeros(1000, int), fold_names=["0"])
    oof = blend_folds(p, "weights")[1]
    assert p.score(oof, p.scored) < 1.02 * p.score(p.oof["good"], p.scored)
    p.y[7] += 100
    assert blend_folds(p, "weights")[1][7] == oof[7]


@pytest.mark.parametrize("metric", ["rmse", "mae"])
def test_one_odd_fold_gives_no_weight_to_a_member_that_fails_in_the_others(metric):
    p = predictions({"good": 0, "flat": 0}, "regression", metric)
    random = np.random.default_rng(0)
    signal = 3 * random.normal(size=(1000, 1))
    y = signal * (p.fold[:, None] != 1) + random.normal(size=(1000, 1)) * (
        1 + (p.fold[:, None] == 1)
    )
    p = replace(p, y=y, oof={"good": signal, "flat": 0 * signal})
    assert blend_folds(p, "weights")[0].weights["flat"] < 0.12


def test_a_few_periods_are_little_evidence_however_many_rows_they_have():
    p = predictions({"near": 0.1, "lucky": 0.1, "bad": 4}, "regression", "rmse", rows=40_000)
    p.oof["near"][:] += 0.3  # one shock, shared by every row
    shuffled, in_time = (
        blend_folds(replace(p, in_time=flag), "weights")[0].weights for flag in (False, True)
    )
    assert shuffled["near"] < 0.2 and in_time["near"] > 0.3 and in_time["bad"] < 0.05


def test_row_weights_decide_which_rows_count():
    p = predictions({"a": 0, "b": 0}, "regression", "rmse")
    first = np.arange(1000) < 500
    p.oof["a"][first] += 3
    p.oof["b"][~first] += 3
    assert blend_folds(replace(p, weight=first + 0.001), "weights")[0].weights["b"] > 0.9


def test_the_mean_is_plain_and_the_rank_mean_ignores_each_members_scale():
    rising = np.linspace(0, 1, 1001)[:, None]
    p = replace(predictions({}, rows=1001), oof={"a": rising, "b": 100 * (1 - rising) ** 4})
    np.testing.assert_allclose(blend_folds(p, "rank")[1], 0.5, atol=1e-6)
    np.testing.assert_allclose(blend_folds(p, "mean")[1], (p.oof["a"] + p.oof["b"]) / 2)


@pytest.mark.parametrize("metric", ["auc", "f1"])
def test_the_score_so_far_ends_at_the_runs_own(metric):
    p = predictions({"a": 0.5}, metric=metric)
    p.oof["a"] /= 2  # no probability reaches 0.5
    scores = [score_so_far(p, np.where(p.fold[:, None] <= k, p.oof["a"], np.nan)) for k in range(4)]
    assert scores[-1] == finished("run", p).models["a"].score
    assert scores == pytest.approx([scores[-1]] * 4, abs=0.08)


@pytest.mark.parametrize(("kind", "metric"), [("binary", "logloss"), ("regression", "rmse")])
def test_each_target_is_blended_as_it_would_be_alone(kind, metric):
    p = predictions({"a": [0.1, 2], "b": [2, 0.1]}, kind, metric, targets=2)
    blend, oof = blend_folds(p, "weights")
    assert blend.by_target[0].weights["a"] > 0.85 < blend.by_target[1].weights["b"]
    members = {name: own[:, 1:] for name, own in p.oof.items()}
    alone = replace(p, task=p.task.only(1), y=p.y[:, 1:], oof=members)
    np.testing.assert_allclose(oof[:, 1:], blend_folds(alone, "weights")[1])


@pytest.mark.parametrize("rows", [80, 2000])
@pytest.mark.parametrize("outlier", [1e6, -1e12])
def test_under_mae_an_outlier_leaves_the_weights_alone(rows, outlier):
    p = predictions({"good": 0.5, "fair": 1.5, "wrecked": 500}, "regression", "mae", rows)
    before = blend_folds(p, "weights")[0].weights
    p.y[5] = outlier
    after = blend_folds(p, "weights")[0].weights
    assert after == pytest.approx(before, abs=0.05)
    assert after["wrecked"] < 0.002 and after["good"] > 0.6
