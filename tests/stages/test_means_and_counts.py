import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from swapstack.guess.frames import fit_schema, to_table
from swapstack.stages import target_means
from swapstack.stages.counts import Counts
from swapstack.stages.extra_means import ExtraMeans
from swapstack.stages.target_means import TargetMeans
from swapstack.table.read import Sheet
from swapstack.table.schema import Schema
from swapstack.task.labels import Labels

CELL = st.sampled_from([-1.0, -0.0, 0.0, 1.0, 2.0, 0.5, np.nan])
ROWS = st.lists(st.tuples(CELL, CELL, CELL, CELL), min_size=6, max_size=60)


@pytest.fixture(autouse=True, scope="module")
def without_blur():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(target_means, "BLUR", 0)
        yield


def as_table(cells):
    frame = pd.DataFrame(cells, columns=["a1", "a2", "a3", "b"])
    roles = {"a1": "numeric", "a2": "numeric", "a3": "categorical", "b": "numeric"}
    sheets = [Sheet("cells", frame)]
    return frame, Schema.fit(sheets, roles).table(sheets)


@given(ROWS)
def test_a_combination_counts_the_rows_that_agree(cells):
    frame, table = as_table(cells)
    sizes = frame.groupby(["a1", "a2", "a3"], dropna=False)["b"].transform("size")
    assert (
        Counts(together=["a*"]).fit(table).transform(table).numbers[:, -1].tolist()
        == sizes.tolist()
    )


@given(ROWS)
def test_a_training_rows_mean_is_what_the_other_inner_folds_would_give_a_new_row(cells):
    frame, table = as_table(cells)
    y, inner = np.arange(len(frame)) ** 2.0, np.arange(len(frame)) % 3
    keys, own = ["b", ["a1", "a3"]], inner == 0
    crossed = TargetMeans(target_encode=keys).fit_transform(table, Labels(y, "l2", 1, inner))
    others = TargetMeans(target_encode=keys)
    others.fit_transform(table[~own], Labels(y[~own], "l2", 1, inner[~own]))
    as_new = others.transform(table[own]).numbers * y[~own].std()
    assert crossed.numbers[own] * y.std() == pytest.approx(as_new, abs=1e-3)


def test_a_mean_is_drawn_toward_the_overall_one():
    _, table = as_table([(0, 0, 0, 1), (0, 0, 0, 1), (0, 0, 0, 2)])
    labels = Labels(np.array([100.0, 4, 2]), "l2", 1, np.array([0, 1, 1]))
    # Without inner fold 0, b = 1 has one row, which lies 1 above the mean. The prior has 2.
    means = TargetMeans(target_encode=["b"]).fit_transform(table, labels)
    assert means.numbers[0, 0] * labels.y.std() == pytest.approx(1 / 3, rel=1e-4)


def test_the_search_puts_first_the_pair_that_matters_and_else_finds_none():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.integers(40, size=(6000, 4)), columns=list("abcd"))
    table, inner = to_table(fit_schema(frame, "abcd"), frame), np.arange(6000) % 10
    effects = random.normal(size=(40, 40))
    for y, pairs in ((effects[frame.a, frame.c], [("a", "c")]), (effects[frame.a, 0], [])):
        means = TargetMeans()
        means.fit_transform(table, Labels(y + random.normal(size=6000), "l2", 1, inner))
        assert [key for key in means.counted_ if len(key) == 2][:1] == pairs


def generated(seed, rows=6000):
    """Prices that each have an effect of their own, and weights that only have a size."""
    random = np.random.default_rng(seed)
    price, weight = random.integers(400, size=(2, rows))
    y = np.random.default_rng(0).normal(size=400)[price] + weight / 200 + random.normal(size=rows)
    return pd.DataFrame({"price": price / 2, "weight": weight / 2}), y


@pytest.mark.parametrize("seed", range(3))
def test_a_number_gets_means_by_value_only_where_its_values_tell(seed):
    frame, y = generated(seed)
    labels = Labels(y, "l2", 1, np.arange(len(y)) % 10)
    made = TargetMeans().fit_transform(to_table(fit_schema(frame), frame), labels)
    assert made.schema.names == ["target mean by price", "count by price"]


def test_a_group_that_validation_will_not_know_has_no_count_in_training():
    frame = pd.DataFrame({"site": [f"s{i}" for i in np.arange(800) % 40]})
    labels = Labels(np.arange(800.0), "l2", 1, inner=np.arange(800) % 40 // 4)
    made = TargetMeans().fit_transform(to_table(fit_schema(frame), frame), labels)
    assert np.abs(made.numbers).max() < 1e-6


def test_extra_rows_are_looked_up_by_the_pair_that_tells_and_never_find_themselves():
    random = np.random.default_rng(0)
    original = pd.DataFrame(random.integers(300, size=(2000, 3)) / 2, columns=["a", "b", "c"])
    truth, source = random.integers(2, size=2000), random.integers(2000, size=4000)
    copies = original.iloc[source].assign(c=random.integers(300, size=4000) / 2)
    frame = pd.concat([copies, original], ignore_index=True)
    y, extra = np.append(truth[source], truth), np.arange(6000) >= 4000
    table, stage = to_table(fit_schema(frame), frame), ExtraMeans()
    made = stage.fit_transform(table, Labels(y, "binary", 1, np.arange(6000) % 10, extra=extra))
    lookup = made.column("extra mean by a & b")
    assert stage.keys_[0] == ("a", "b")
    assert np.mean((lookup > 0)[~extra] == y[~extra]) > 0.95
    assert np.mean(lookup[extra] == 0) > 0.95
    assert made.column("extra row").tolist() == extra.tolist()
    np.testing.assert_array_equal(stage.transform(table[:4000]).numbers, made.numbers[:4000])
