from types import SimpleNamespace

import numpy as np

from swapstack.config.settings import BlendSettings
from swapstack.data.folds import UNSEEN, Folds
from swapstack.data.target import Target
from swapstack.learners.base import Part, Result
from swapstack.pipeline.crossval import cross_validate


def test_in_time_the_blend_drops_a_model_that_is_good_only_on_the_past():
    random, fold = np.random.default_rng(0), np.repeat([-1, 0, 1], 500)
    y, future = random.normal(size=1500), fold >= np.arange(3)[:, None]
    folds = Folds(fold, np.where(future, UNSEEN, 0), ["0", "1"])
    errors = {"steady": random.normal(0, 0.3, future.shape), "drifting": 3.0 * future}
    results = {
        name: [Result(Part((0, 1, 2)), {}, (y + error)[..., None], 0)]
        for name, error in errors.items()
    }
    dataset = SimpleNamespace(
        target=Target(task="regression", metric="rmse"), folds=folds, y=y, test_ids=[]
    )
    blends = cross_validate(dataset, results, list(errors), {}, BlendSettings()).blends
    assert min(blends[k].weights[0] for k in (1, 2)) > 0.9


def test_the_stack_gets_the_weight_that_the_plain_trees_earn():
    random, fold = np.random.default_rng(0), np.arange(1000) % 2
    y, folds = random.normal(size=1000), Folds(fold, np.array([fold - 1, -fold]), ["0", "1"])
    noise = {"lightgbm": 0.2, "embedding": 0.2, "dae_lightgbm": 0.6}
    results = {
        name: [Result(Part((0, 1)), {}, random.normal(y, sd, (2, 1000))[..., None], 0)]
        for name, sd in noise.items()
    }
    dataset = SimpleNamespace(
        target=Target(task="regression", metric="rmse"), folds=folds, y=y, test_ids=[]
    )
    blends = cross_validate(dataset, results, list(noise), {}, BlendSettings()).blends
    assert 0.4 < blends[0].weights[2] < 0.55
