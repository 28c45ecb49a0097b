import numpy as np
import pandas as pd
import pytest

from swapstack.guess.frames import fit_schema, to_table
from swapstack.stages.ratios import Ratios
from swapstack.task.labels import Labels

ROWS = 5000


def amounts(seed):
    """Debts and incomes that rise together over three orders of size, and two other columns."""
    random = np.random.default_rng(seed)
    size, age, rent, debt = random.lognormal(0, [2, 0.3, 1, 0.2], (ROWS, 4)).T
    frame = pd.DataFrame({"age": age, "debt": debt * size, "income": 1000 * size, "rent": rent})
    return frame, random.normal(0, 0.1, ROWS)


def fitted(frame, y):
    schema, stage = fit_schema(frame), Ratios()
    stage.fit_transform(to_table(schema, frame), Labels(y, "l2", 1, np.arange(ROWS) % 10))
    return schema, stage


@pytest.mark.parametrize("seed", range(3))
def test_the_ratio_that_tells_comes_first_and_else_there_is_none(seed):
    frame, noise = amounts(seed)
    by_ratio = 1000 * frame["debt"] / frame["income"] + noise
    assert set(fitted(frame, by_ratio.to_numpy())[1].pairs_[0]) == {"debt", "income"}
    assert fitted(frame, (frame["age"] > 1).to_numpy() + noise)[1].pairs_ == []


def test_a_ratio_is_bounded_whatever_the_cells_and_missing_with_them():
    frame, noise = amounts(0)
    schema, stage = fitted(frame, (1000 * frame["debt"] / frame["income"]).to_numpy() + noise)
    odd = frame[:5].assign(debt=[0, 1, np.inf, -1, np.nan], income=[0, 0, np.inf, 1e-30, 1])
    ratios = stage.transform(to_table(schema, odd)).numbers[:, 0]
    assert (np.abs(ratios[:4]) <= 1).all() and np.isnan(ratios[4])
