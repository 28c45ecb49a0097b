import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from swapstack.config.settings import BlendSettings
from swapstack.data.target import Target
from swapstack.pipeline.blend import Blend
from swapstack.pipeline.metrics import gini, paired_gain, score

BINARY = Target(task="binary", metric="gini", classes=["0", "1"])
RMSE = Target(task="regression", metric="rmse")


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 5)), max_size=40))
def test_gini_is_twice_auc_less_one_in_any_order_and_with_ties(pairs):
    y, scores = np.array([(0, 2), (1, 2), *pairs]).T
    assert gini(y, scores) == pytest.approx(2 * roc_auc_score(y, scores) - 1)
    assert gini(y, scores) == gini(y[::-1], scores[::-1])


def test_gini_is_the_area_under_the_lorenz_curve_normalised():
    random = np.random.default_rng(0)
    y, scores = random.integers(2, size=200), random.random(200)

    def area(order):
        return (np.cumsum(y[np.argsort(-order)]) / y.sum() - np.arange(1, 201) / 200).sum()

    assert gini(y, scores) == pytest.approx(area(scores) / area(y))
    assert gini(y, np.ones(200)) == 0


def test_multiclass_auc_is_each_class_against_the_rest():
    random = np.random.default_rng(0)
    y, p = random.integers(3, size=90), random.dirichlet([1, 1, 1], 90)
    target = Target(task="multiclass", metric="auc", classes=list("abc"))
    assert score(target, y, p) == pytest.approx(roc_auc_score(y, p, multi_class="ovr"))


def test_the_paired_interval_covers_a_true_gain_of_zero_as_often_as_it_says():
    random, covered = np.random.default_rng(0), []
    for _ in range(300):
        y = random.normal(size=200)
        gain, margin = paired_gain(RMSE, y, *(y[:, None] + random.normal(size=(2, 200, 1))))
        covered.append(abs(gain) < margin)
    assert 0.91 < np.mean(covered) < 0.985
    assert paired_gain(RMSE, y, y[:, None] + 1, y[:, None] + 3) == pytest.approx((2, 0))


def test_weights_follow_the_evidence_and_stay_near_equal_without_it():
    random = np.random.default_rng(0)
    y = random.normal(size=50_000)
    predictions = y[:, None] + random.normal(size=(2, 50_000, 1)) * np.array([1, 2])[:, None, None]
    many = Blend.fit(predictions, y, RMSE, BlendSettings())
    few = Blend.fit(predictions[:, :3], y[:3], RMSE, BlendSettings())
    assert many.weights == pytest.approx([0.8, 0.2], abs=0.01)  # inverse variances
    assert few.weights == pytest.approx([0.5, 0.5], abs=0.1)


def test_the_rank_mean_ignores_each_models_scale():
    a, b = np.linspace(0, 1, 1001), np.linspace(1, 0, 1001) ** 4 * 100
    predictions = np.stack([a, b])[..., None]
    blended = Blend.fit(predictions, a > 0.5, BINARY, BlendSettings(method="rank"))(predictions)
    np.testing.assert_allclose(blended, 0.5, atol=1e-6)
