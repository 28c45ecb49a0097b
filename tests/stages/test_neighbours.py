import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.metrics import log_loss
from sklearn.neighbors import KNeighborsRegressor, NearestNeighbors

import swapstack
from swapstack.nn.nearest import EXACT_POINTS, nearest
from swapstack.stages.neighbour_model import NeighbourModel
from swapstack.stages.ridge import cross_fit_ridge
from swapstack.task.labels import Labels


@pytest.mark.parametrize(("count", "recall"), [(500, 1), (2 * EXACT_POINTS, 0.98)])
def test_the_search_finds_the_nearest_points_of_other_folds(count, recall):
    torch.manual_seed(0)
    points, folds = torch.randn(count, 5), torch.arange(count) % 10
    queries, others = points[folds == 3][:200], torch.where(folds != 3)[0]
    found = nearest(queries, points, 8, (torch.full([len(queries)], 3), folds))
    truth = others[NearestNeighbors().fit(points[others]).kneighbors(queries, 8)[1]]
    assert (folds[found] != 3).all()
    assert (found[:, :, None] == truth[:, None]).any(2).float().mean() >= recall


def test_equal_points_leave_no_query_short():
    points, folds = torch.zeros(EXACT_POINTS + 1, 2), torch.arange(EXACT_POINTS + 1) % 2
    assert (nearest(points[:2], points, 4, (folds[:2], folds)) % 2).tolist() == [[1] * 4, [0] * 4]


def test_kriging_in_a_learnt_space_beats_a_mean_of_neighbours():
    torch.manual_seed(0)
    points = torch.randn(1200, 6) / 6**0.5
    y = np.sin(5 * points[:, 0].numpy())  # the other five axes are noise
    labels = Labels(y[:1000], "l2", 1, np.arange(1000) % 10)
    kriged = (
        NeighbourModel(16, "scale", 60).fit(points[:1000], labels, 0).predict(points[1000:])[:, 0]
    )
    plain = KNeighborsRegressor().fit(points[:1000], y[:1000]).predict(points[1000:])
    assert np.std(kriged - y[1000:]) < np.std(plain - y[1000:]) / 4


def by_ridge(points, labels):
    return cross_fit_ridge(lambda rows: points[rows], labels)[0]


def by_neighbours(points, labels):
    return NeighbourModel(8, "none", 0).fit(points, labels, 0).features(points, labels.inner)


@pytest.mark.parametrize("summary", [by_ridge, by_neighbours])
def test_a_training_rows_features_ignore_its_own_inner_fold(summary):
    torch.manual_seed(0)
    points, inner = torch.randn(200, 3), np.arange(200) % 10
    y = np.random.default_rng(0).integers(2, size=200)
    changed = y.copy()
    changed[inner == 0] = y[inner == 0][::-1]
    before, after = (summary(points, Labels(own, "binary", 1, inner)) for own in (y, changed))
    assert before[inner == 0] == pytest.approx(after[inner == 0], abs=1e-6)
    assert before[inner != 0] != pytest.approx(after[inner != 0], abs=1e-6)


@pytest.mark.parametrize(("smooth", "points"), [(True, 1500), (False, 600)])
def test_neighbours_are_cut_short_only_where_they_add_nothing_to_trees(smooth, points, monkeypatch):
    monkeypatch.setattr("swapstack.learners.neighbours.MANY_ROWS", 1000)
    monkeypatch.setattr("swapstack.stages.neighbour_model.TRIAL_ROWS", 600)
    random = np.random.default_rng(0)
    X = random.normal(size=(1500, 3 if smooth else 30))
    y = np.sin(X.sum(1)) if smooth else (X[:, 0] > 0) * (X[:, 1] > 0) + random.normal(0, 0.01, 1500)
    model = swapstack.NeighboursRegressor(steps=10, bags=1).fit(X, y)
    assert len(next(iter(model.models_)).points) == points


@pytest.mark.parametrize(("noise", "share"), [(0.01, 0.99), (10, 0)])
def test_the_ridge_is_held_back_as_far_as_the_noise_calls_for(noise, share):
    torch.manual_seed(0)
    points = torch.randn(1000, 100) / 10
    y = points.sum(1).numpy() + np.random.default_rng(0).normal(0, noise, 1000)
    labels = Labels(y, "l2", 1, np.arange(1000) % 10)
    explained = 1 - np.mean((by_ridge(points, labels) - labels.outcomes) ** 2)
    assert explained == pytest.approx(share, abs=0.02)


@pytest.mark.parametrize("seed", range(2))
def test_neighbours_do_not_learn_a_small_noisy_table_by_heart(seed):
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.choice(list("abcdef"), (2500, 5)))
    y = random.random(2500) < np.where(X[0].isin(["a", "b", "c"]), 0.7, 0.3)
    model = swapstack.NeighboursClassifier(steps=80, bags=1, neighbours=20).fit(X[:500], y[:500])
    assert log_loss(y[500:], model.predict_proba(X[500:])) < np.log(2)
