import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.special import erfinv
from scipy.stats import rankdata
from sklearn.utils.estimator_checks import parametrize_with_checks

from swapstack import GaussRank

cell = st.one_of(st.floats(width=32), st.sampled_from([0.0, 1.0, 2.5, np.nan]))
columns = arrays(np.float64, st.tuples(st.integers(1, 60), st.just(1)), elements=cell)


@parametrize_with_checks([GaussRank()])
def test_scikit_learn_accepts_it(estimator, check):
    check(estimator)


def test_it_is_erfinv_of_the_middle_rank():
    x = np.random.default_rng(0).poisson(3, 500).astype(float)
    expected = erfinv(2 * (rankdata(x) - 0.5) / len(x) - 1)
    found = GaussRank().fit_transform(x[:, None])[:, 0]
    np.testing.assert_allclose(found, (expected - expected.mean()) / expected.std())


@given(columns, columns, st.sampled_from([4, 1000]))
def test_order_ties_and_missing_cells_survive_in_new_rows(fitted, new, knots):
    before = new.copy()
    scores = GaussRank(knots).fit(fitted).transform(new)[:, 0]
    np.testing.assert_array_equal(new, before)
    present = ~np.isnan(new[:, 0])
    np.testing.assert_array_equal(np.isfinite(scores), present)
    order = np.argsort(new[present, 0])
    x, scores = new[present, 0][order], scores[present][order]
    assert (np.diff(scores) >= -1e-15).all()
    assert (np.diff(scores)[x[1:] == x[:-1]] == 0).all()


@given(columns)
def test_the_inverse_gives_the_values_back(x):
    x[np.isinf(x)] = np.nan
    scaler = GaussRank().fit(x)
    np.testing.assert_array_equal(scaler.inverse_transform(scaler.transform(x)), x)


@given(columns)
def test_missing_cells_and_row_order_change_no_rank(x):
    other = np.vstack([x[::-1], np.full((7, 1), np.nan)])
    np.testing.assert_array_equal(GaussRank().fit(other).transform(x), GaussRank().fit_transform(x))


def test_unseen_values_are_interpolated_or_clipped():
    scaler = GaussRank().fit([[0.0], [10.0], [30.0]])
    top = 1.5**0.5
    assert scaler.transform([[-9], [5], [20], [1e9]])[:, 0] == pytest.approx(
        [-top, -top / 2, top / 2, top]
    )


def test_binary_constant_and_empty_columns():
    frame = pd.DataFrame({"binary": [0, 1, 1], "same": 5, "holed": [5, None, 5], "empty": np.nan})
    expected = [[0, 0, 0, np.nan], [1, 0, np.nan, np.nan], [1, 0, 0, np.nan]]
    np.testing.assert_array_equal(GaussRank().fit_transform(frame), expected)


def test_a_long_skewed_column_with_a_spike_stays_near_exact_and_in_float32():
    x = np.random.default_rng(0).lognormal(size=(100_000, 1)).astype(np.float32)
    x[:30_000] = 1
    found, exact = GaussRank().fit_transform(x), GaussRank(len(x)).fit_transform(x)
    assert found.dtype == np.float32
    assert np.abs(found - exact).max() < 0.02
    assert found[0] == exact[0]
