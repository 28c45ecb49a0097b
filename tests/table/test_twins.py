import numpy as np
import pandas as pd
import pytest

from swapstack.errors import InputError

NUMBERS = ["a", "b", "c"]


@pytest.fixture
def precise(made):
    a, b, c = made.random.normal(size=(3, 600))
    return made.write(a=a, b=1000 + 50 * b, c=np.where(c > 1, np.nan, np.exp(c)))


@pytest.mark.parametrize(
    "store",
    [
        lambda cells: cells.astype("float32"),
        lambda cells: cells.round(6),
        lambda cells: cells.round(1),
        lambda cells: cells.map("{:.5g}".format).astype(float),
    ],
)
def test_a_rounded_copy_never_trains_the_fold_that_scores_its_twin(precise, store):
    copies = precise.rows[:400].assign(**{name: store(precise.rows[name]) for name in NUMBERS})
    folds = precise.load(frames={"extra": [copies]}).folds
    for k in range(5):
        assert not folds.trains[k, 400:][folds.fold[:400] == k].any()
        assert folds.trains[k, 400:][folds.fold[:400] != k].mean() > 0.95


@pytest.mark.parametrize("rows", [slice(400, 600), slice(400, 440), slice(0, 600)])
def test_test_rows_are_refused_as_extra(precise, rows):
    with pytest.raises(InputError, match=r"holds \d+ of the test rows"):
        precise.load(frames={"extra": [precise.rows[rows].drop(columns="id").round(4)]})


def test_an_original_may_overlap_the_test_rows_as_it_does_the_training_rows(precise):
    assert len(precise.load(frames={"extra": [precise.rows[::4]]}).y) == 550


def test_rows_of_few_levels_overlap_by_chance(made):
    cells = pd.DataFrame(made.random.integers(5, size=(9600, 4)), columns=list("abcd"))
    made.write(**cells[:600])
    assert len(made.load(frames={"extra": [cells[600:].assign(y=cells["a"] % 2)]}).y) == 9400
