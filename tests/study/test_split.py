from dataclasses import replace

import numpy as np

from swapstack.study.holdout import Split
from swapstack.study.samples import Samples


def test_splits_are_70_10_20_and_differ(samples):
    first, second = Split(samples, 0, seed=0), Split(samples, 1, seed=0)
    assert [len(rows) for rows in (first.train, first.valid, first.test)] == [140, 20, 40]
    assert len({*first.train, *first.valid, *first.test}) == 200
    assert set(first.test) != set(second.test)


def test_a_group_stays_on_one_side(samples):
    groups = np.arange(200) // 4
    split = Split(replace(samples, groups=groups), 0, seed=0)
    assert not set(groups[split.train]) & set(groups[[*split.valid, *split.test]])


def test_scaling_and_imputing_learn_from_the_training_samples_alone(samples):
    split = Split(samples, 0, seed=0)
    cells = samples.cells.copy()
    cells[[*split.valid, *split.test]] = 2
    other = Split(replace(samples, cells=cells), 0, seed=0)
    assert other.variables == split.variables
    np.testing.assert_allclose(other.imputed[split.train], split.imputed[split.train], atol=1e-5)


def test_missforest_recovers_related_variables_and_keeps_levels():
    random = np.random.default_rng(0)
    x = random.normal(size=600)
    truth = np.stack([x, 2 * x, np.digitize(x, [-0.5, 0.5])], axis=1)[..., None].astype(np.float32)
    hidden = (random.random(truth.shape) < 0.3) & (np.arange(3) > 0)[:, None]
    kinds = {"x": "continuous", "twice": "continuous", "band": "categorical"}
    split = Split(Samples(np.where(hidden, np.nan, truth), kinds, {}, np.arange(600)), 0, seed=0)
    np.testing.assert_array_equal(split.imputed[~hidden], split.cells[~hidden])
    assert np.corrcoef(split.imputed[:, 1][hidden[:, 1]], truth[:, 1][hidden[:, 1]])[0, 1] > 0.9
    assert set(split.imputed[:, 2].ravel()) == {0, 1, 2}
