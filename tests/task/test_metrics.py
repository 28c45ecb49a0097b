from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as sk

from swapstack.errors import InputError
from swapstack.task.decision import Decision
from swapstack.task.gain import paired_gain
from swapstack.task.metrics import check_metric, gini
from swapstack.task.task import Target, Task


def task(metric, classes=2, targets=1):
    kind = {0: "regression", 2: "binary"}.get(classes, "multiclass")
    names = [str(k) for k in range(classes)]
    return Task(
        kind=kind,
        metric=metric,
        targets=[Target(name=f"t{i}", classes=names) for i in range(targets)],
    )


def drawn(probabilities, random):
    return (probabilities.cumsum(1) < random.random((len(probabilities), 1))).sum(1)[:, None] * 1.0


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 5), st.integers(1, 3)), max_size=40))
def test_gini_is_twice_auc_less_one_with_ties_and_weights(rows):
    y, scores, weight = np.array([(0, 2, 1), (1, 2, 1), *rows]).T
    assert gini(y, scores, weight) == pytest.approx(
        2 * sk.roc_auc_score(y, scores, sample_weight=weight) - 1
    )
    assert gini(y, scores) == gini(y[::-1], scores[::-1])


@pytest.mark.parametrize(
    ("metric", "classes", "right"),
    [
        ("auc", 3, lambda y, p, **w: sk.roc_auc_score(y, p, multi_class="ovr", **w)),
        ("logloss", 3, sk.log_loss),
        ("logloss", 2, sk.log_loss),
        ("average_precision", 2, sk.average_precision_score),
        ("accuracy", 3, lambda y, p, **w: sk.accuracy_score(y, p.argmax(1), **w)),
        ("balanced_accuracy", 2, lambda y, p, **w: sk.balanced_accuracy_score(y, p > 0.5, **w)),
        ("f1", 2, lambda y, p, **w: sk.f1_score(y, p > 0.5, **w)),
        ("f1_macro", 4, lambda y, p, **w: sk.f1_score(y, p.argmax(1), average="macro", **w)),
        ("mcc", 3, lambda y, p, **w: sk.matthews_corrcoef(y, p.argmax(1), **w)),
        (
            "qwk",
            4,
            lambda y, p, **w: sk.cohen_kappa_score(y, p.argmax(1), weights="quadratic", **w),
        ),
        ("qwk", 0, lambda y, p, **w: sk.cohen_kappa_score(y, p.round(), weights="quadratic", **w)),
        ("rmse", 0, sk.root_mean_squared_error),
        ("rmsle", 0, sk.root_mean_squared_log_error),
        ("r2", 0, sk.r2_score),
        ("mae", 0, sk.mean_absolute_error),
        ("mape", 0, sk.mean_absolute_percentage_error),
        ("median_ae", 0, sk.median_absolute_error),
    ],
)
def test_metrics_agree_with_scikit_learn(metric, classes, right):
    random = np.random.default_rng(0)
    y = random.integers(classes, size=300) if classes else random.integers(3, 9, 300)
    p = random.dirichlet(np.ones(classes), 300) if classes > 2 else random.random(300)
    p = p if classes else y + 3 * p - 1
    for weight in (None, random.random(300)):
        assert task(metric, classes).score(y, p, weight) == pytest.approx(
            right(y, p, sample_weight=weight)
        )


def test_metrics_that_scikit_learn_lacks():
    p = np.array([[0.5, 0.3, 0.2]] * 3)
    assert task("map@2", 3).score(np.arange(3), p) == pytest.approx((1 + 1 / 2 + 0) / 3)
    assert task("smape", 0).score(np.array([0, 1.0]), np.array([0, 3.0])) == 50
    assert task("mae", 0, targets=2).score(np.zeros((4, 2)), np.ones((4, 2)) * [1, 3]) == 2
    assert np.isnan(task("auc").score(np.ones(3), np.ones(3)))


@pytest.mark.parametrize(
    ("code", "higher", "labels", "score"),
    [
        ("def own(y, p): return ((y - p) ** 2).mean()", False, False, 0.2),
        ("from sklearn.metrics import log_loss as own", False, False, -np.log(0.32) / 2),
        ("from sklearn.metrics import roc_auc_score as own", True, False, 1),
        ("import numpy\ndef own(y, p): return numpy.corrcoef(y, p)[0, 1]", True, False, 1),
        ("def own(y, p): return (y == (p > 0.7)).mean()", True, False, 1),
        ("def own(y, p): return (y == p).mean()", True, True, 0.5),
        ("def own(y, p): return (y == p).mean()\nown.higher_is_better = True", True, True, 0.5),
        ("def own(y, p): return 2 * (y @ p) / (y.sum() + p.sum())", True, True, 2 / 3),
        ("def own(y, p): return 5 * y @ (1 - p) + (1 - y) @ p", False, True, 1),
        ("from sklearn.metrics import recall_score as own", True, True, 1),
        ("def own(y, p): return abs(y - p).mean()\nown.labels = False", False, False, 0.4),
        ("def own(y, p): return p.max()\nown.higher_is_better = False", False, False, 0.8),
    ],
)
def test_a_users_metric_declares_its_direction_or_is_tried(code, higher, labels, score):
    Path("mine.py").write_text(code)
    own = task("mine.py:own")
    assert (own.higher_is_better, own.scorer.labels) == (higher, labels)
    assert own.score(np.array([0, 1]), np.array([0.6, 0.8])) == pytest.approx(score)


def test_bad_metrics_are_refused_with_the_cure():
    Path("mine.py").write_text("def own(y, p):\n    return 1 / 0")
    with pytest.raises(InputError, match="line 2"):
        task("mine.py:own").score(np.ones(2), np.ones(2))
    for settings, cure in [
        ({"name": "rsme"}, "Did you mean 'rmse'"),
        ({"name": "mine.py:own", "weight": "w"}, "sample_weight"),
        ({"name": "mae"}, "Correct `metric` or `task`"),
        ({"name": "f1", "blend": "rank"}, "suits gini"),
    ]:
        with pytest.raises(InputError, match=cure):
            check_metric("binary", **settings)


@pytest.mark.parametrize("rows", [200, 2000])
def test_the_paired_interval_covers_a_true_gain_of_zero_as_often_as_it_says(rows, monkeypatch):
    monkeypatch.setattr("swapstack.task.gain.JACKKNIFE_ROWS", 1000)
    random, covered, auc = np.random.default_rng(0), [], task("auc")
    for _ in range(150):
        y = random.integers(2, size=(rows, 1))
        covered.append(paired_gain(auc, y, *(y + random.normal(size=(2, rows, 1)))).verdict)
    assert 0.9 < covered.count("within the noise") / 150 < 0.995
    assert paired_gain(task("rmse", 0), y, y + 1, y + 3).value == pytest.approx(2)


def test_each_targets_threshold_for_balanced_accuracy_is_its_base_rate():
    random = np.random.default_rng(0)
    p = random.beta([1, 3], [9, 2], (40_000, 2))
    decision = Decision.fit(
        task("balanced_accuracy", targets=2), 1.0 * (random.random(p.shape) < p), p, None
    )
    assert [cuts.points[0] for cuts in decision.cuts] == pytest.approx([0.1, 0.6], abs=0.03)


def test_class_weights_for_balanced_accuracy_undo_the_classes_shares():
    random = np.random.default_rng(0)
    p = random.dirichlet([4, 1, 0.5], 30_000)
    decision = Decision.fit(task("balanced_accuracy", 3), drawn(p, random), p, None)
    assert decision.class_weights == pytest.approx([1 / 8, 1 / 2, 1], rel=0.2)


@pytest.mark.parametrize("classes", [0, 4])
def test_cut_points_undo_the_shrinkage_of_ordered_predictions(classes):
    y = np.random.default_rng(0).integers(4, size=(500, 1)) + (0.0 if classes else 3.0)
    p = 0.1 * np.eye(4)[y[:, 0].astype(int)] + [0, 0.9, 0, 0] if classes else 4 + y / 20
    qwk = task("qwk", classes)
    assert qwk.score(y, p) == 0
    np.testing.assert_array_equal(Decision.fit(qwk, y, p, None)(qwk, p), y)


def test_accuracy_keeps_the_likeliest_class_unless_the_probabilities_are_clearly_off():
    random, accuracy = np.random.default_rng(0), task("accuracy")
    for _ in range(10):
        p = random.random((700, 1))
        assert Decision.fit(accuracy, 1.0 * (random.random(p.shape) < p), p, None) == Decision()
    decision = Decision.fit(accuracy, 1.0 * (random.random(p.shape) < p), p / 2, None)
    assert decision.cuts[0].points == pytest.approx([0.25], abs=0.08)


@pytest.mark.parametrize("rows", [1500, 20_000])
@pytest.mark.parametrize("share", [0.02, 0.3, 0.85])
def test_a_threshold_is_found_wherever_its_narrow_range_lies(rows, share):
    low, high = (share / (share + (1 - share) * odds) for odds in (1.15, 1 / 1.15))
    code = f"def own(y, p): return y @ p / y.sum() * ({low} < p.mean() < {high})"
    Path("mine.py").write_text(f"{code}\nown.labels = own.higher_is_better = True")
    random, own = np.random.default_rng(0), task("mine.py:own")
    p = random.random((rows, 1))
    y = 1.0 * (random.random(p.shape) < p)
    assert low < Decision.fit(own, y, p, None)(own, p).mean() < high


def test_a_threshold_keeps_back_from_a_cliff_in_the_score():
    """These rows' best threshold is at the edge, where new rows fall off half of the time."""
    code = "def own(y, p): return y @ p / y.sum() * (y @ p >= 0.9 * p.sum())"
    Path("mine.py").write_text(f"{code}\nown.labels = own.higher_is_better = True")
    random, own = np.random.default_rng(0), task("mine.py:own")
    thresholds = []
    for _ in range(20):
        p = random.random((1000, 1))
        y = 1.0 * (random.random(p.shape) < p)
        thresholds.append(Decision.fit(own, y, p, None).cuts[0].points[0])
    assert 0.8 < np.median(thresholds) < 0.83  # above 0.8, nine rows in ten are positive


@given(st.integers(-8, 8), st.sampled_from(["positive", "zeros", "signed"]))
def test_the_learners_scale_for_mape_ignores_the_targets_units(power, kind):
    y = np.random.default_rng(0).lognormal(size=(200, 1))
    y[:50] *= {"positive": 1, "zeros": 0, "signed": -1}[kind]
    scaled = y * 10.0**power
    ours, theirs = (task("mape", 0).scaled_for(own) for own in (y, scaled))
    assert np.ptp(ours.to_model(y) - theirs.to_model(scaled)) < 1e-9
    np.testing.assert_allclose(theirs.from_model(theirs.to_model(scaled)), scaled)


def test_a_stored_task_keeps_its_scale():
    y = np.array([-3, 0, 0.01, 50])
    np.testing.assert_allclose(task("mape", 0).to_model(y), np.sign(y) * np.log1p(abs(y)))


def test_a_users_metric_gets_no_negative_prediction_of_a_target_that_has_none():
    Path("mine.py").write_text("from sklearn.metrics import mean_poisson_deviance as own")
    y, raw = np.array([[0], [1], [7.0]]), np.array([[-2], [0], [6.0]])
    own = task("mine.py:own", 0).scaled_for(y)
    assert own.from_model(raw).ravel().tolist() == [0.001, 0.001, 6]
    assert np.isfinite(own.score(y, own.from_model(raw)))
    np.testing.assert_array_equal(own.scaled_for(y - 1).from_model(raw), raw)
