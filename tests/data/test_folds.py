import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from swapstack.config.settings import SLICES, Config
from swapstack.data.counts import target_statistics
from swapstack.data.folds import UNSEEN, make_folds


@given(st.integers(30, 200), st.integers(2, 6), st.integers(0, 99))
def test_stratified_folds_share_each_class_evenly_and_hide_their_own_rows(rows, count, seed):
    y = np.random.default_rng(seed).choice(3, rows, p=[0.8, 0.15, 0.05])
    folds = make_folds(
        pd.DataFrame(), pd.RangeIndex(rows), y, Config(folds={"count": count, "seed": seed})
    )
    assert np.ptp(pd.crosstab(folds.fold, y).to_numpy(), axis=0).max() <= 1
    for k, slices in enumerate(folds.slices):
        np.testing.assert_array_equal(slices == UNSEEN, folds.fold == k)
        assert np.ptp(np.bincount(slices[slices != UNSEEN], minlength=SLICES)) <= 1


def test_a_slices_target_statistics_leave_out_its_own_labels():
    codes, slices = np.array([0, 0, 0, 1, 1, -1]), np.array([0, 1, 2, 3, 4, 0])
    y = np.array([[1.0], [1], [0], [0], [0], [1]])
    found = target_statistics(codes, 2, y, slices)[..., 0]
    np.testing.assert_allclose(found[UNSEEN], [0.5 / 23, -1 / 22, 0, 0.5 / 21], rtol=1e-6)
    np.testing.assert_allclose(found[0], [0.5 / 22, -0.5 / 22, 0, 0], rtol=1e-6)
