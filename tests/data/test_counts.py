import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from swapstack.data.counts import combinations, target_statistics
from swapstack.data.table import Schema

CELL = st.sampled_from([-1.0, -0.0, 0.0, 1.0, 2.0, 0.5, np.nan])


@given(st.lists(st.tuples(CELL, CELL, CELL, CELL), min_size=1, max_size=60))
def test_rows_share_a_key_only_if_they_agree_in_the_matching_columns(cells):
    frame = pd.DataFrame(cells, columns=["a1", "a2", "a3", "b"])
    table = Schema.fit([frame], {"numeric": ["a1", "a2", "b"], "categorical": ["a3"]}).table(
        [frame]
    )
    groups = frame.groupby(["a1", "a2", "a3"], dropna=False).ngroup()
    assert pd.factorize(combinations(table, "a*"))[0].tolist() == pd.factorize(groups)[0].tolist()


def test_a_target_mean_leaves_out_its_own_slice():
    codes, slices, y = np.array([0, 0, 1]), np.array([0, 1, 1]), np.array([[100.0], [4], [2]])
    # Without slice 0, level 0 has one row, which lies 1 above the mean; the prior has 20.
    assert target_statistics(codes, 2, y, slices)[0, 0, 0] == np.float32(1 / 21)
