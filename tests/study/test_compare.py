import numpy as np
import pandas as pd
import pytest

from swapstack.study.summary import compare, paired


def test_a_steady_difference_is_clear():
    pair = paired(pd.Series(np.arange(11.0, 21)))
    assert pair["p"] == pytest.approx(2 / 2**10)
    # t(9) = 2.262, the deviation is 3.028, and the correction is the root of 1/10 + 2/7.
    assert (pair["low"], pair["high"]) == pytest.approx((15.5 - 4.254, 15.5 + 4.254), abs=1e-3)
    assert pair["clear"]


def test_wilcoxon_alone_makes_nothing_clear():
    pair = paired(pd.Series(np.arange(1.0, 11) ** 3))
    assert pair["p"] < 0.01
    assert not pair["clear"]


@pytest.mark.parametrize("differences", [[0.0] * 10, [1.0], [1.0, 1.01, 1.02]])
def test_ties_and_few_splits_are_not_clear(differences):
    assert not paired(pd.Series(differences))["clear"]


def test_the_ranking_follows_the_direction():
    table = pd.DataFrame({"a": [1.0, 2.0], "b": [2.0, 4.0]})
    assert compare(table, higher=True)["ranking"] == ["b", "a"]
    assert compare(table, higher=False)["pairs"]["a"]["b"]["difference"] == -1.5
