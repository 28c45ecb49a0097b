"""What a cell means, whether it comes from a file or a frame."""

import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from swapstack.errors import InputError
from swapstack.guess.frames import fit_schema, to_table
from swapstack.guess.roles import infer_role
from swapstack.table.read import Sheet
from swapstack.table.schema import Schema

NUMBERS = np.random.default_rng(0).integers(1, 1000, 60) / 4
few = settings(max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture])


def table_of(X, **options):
    return to_table(fit_schema(X, **options), X)


@pytest.mark.parametrize(
    "cell", [float, str, lambda x: Decimal(str(x)), lambda x: datetime.timedelta(seconds=x)]
)
@pytest.mark.parametrize("gap", [None, pd.NA, np.nan])
def test_numbers_of_any_type_stay_numbers(cell, gap):
    column = pd.Series([gap, *map(cell, NUMBERS)], dtype=object)
    np.testing.assert_array_equal(table_of(column.to_frame("x")).numbers[:, 0], [np.nan, *NUMBERS])


def test_every_kind_of_frame_gives_the_same_table():
    polars = pytest.importorskip("polars")
    days = [datetime.date(2024, 1, 1 + i % 28) for i in range(60)]
    columns = {
        "a": NUMBERS.tolist(),
        "b": ["x", "y", None] * 20,
        "c": days,
        "d": [True, False] * 30,
    }
    frame = pd.DataFrame(columns)
    expected = table_of(frame)
    assert expected.schema.roles == {
        "a": "numeric",
        "b": "categorical",
        "c": "date",
        "d": "numeric",
    }
    others = [frame.convert_dtypes(), frame.to_numpy(), frame.to_numpy().tolist()]
    others += [polars.DataFrame(columns), polars.DataFrame(columns).cast({"b": polars.Categorical})]
    others += [frame.astype({"b": "category", "c": "datetime64[ns]"})]
    for other in others:
        for table in (table_of(other), to_table(expected.schema, other)):
            np.testing.assert_array_equal(table.numbers, expected.numbers)
            np.testing.assert_array_equal(table.codes, expected.codes)


def test_constant_columns_alone_still_make_a_table():
    assert table_of(np.ones((3, 2))).numbers.tolist() == [[1, 1]] * 3


def test_lists_are_left_out_with_the_reason(made, capsys):
    rows = made.rows.assign(tags=[["x"] * (i % 3) for i in range(600)])
    assert made.load(frames={"train": rows}).table.schema.names == ["a", "colour"]
    assert "'tags' is left out: holds lists" in capsys.readouterr().err


@few
@given(st.sampled_from([0, 20_240_111, 1.7e9, -3e12]), st.integers(0, 99))
def test_an_offset_merges_no_values(offset, seed):
    x = np.random.default_rng(seed).integers(0, 40, 200) + 0.5
    numbers = table_of(pd.DataFrame({"x": x + offset})).numbers[:, 0]
    np.testing.assert_array_equal(numbers - numbers.min(), x - x.min())


def test_codes_and_targets_keep_every_digit(made):
    codes = 2**62 + made.random.integers(10, size=600)
    data = made.write(device=codes, y=1.7e9 + made.rows["a"]).load("task=regression", "metric=rmse")
    assert made.cells(data.table)["device"].tolist() == list(map(str, codes))
    np.testing.assert_array_equal(data.y[:, 0], made.rows["y"][:400])


@pytest.mark.parametrize(
    "forms",
    [
        ["%Y-%m-%dT%H:%M:%S+09:00", "%Y-%m-%dT%H:%M:%S-08:00", "%Y-%m-%dT%H:%M:%S.000Z"],
        ["%Y-%m-%d %H:%M:%S UTC"],
        ["%Y/%m/%d %H:%M"],
        ["%m/%d/%Y %I:%M:%S %p", "%m/%d/%Y %H:%M"],
        ["%d.%m.%Y %H:%M"],
        ["%d-%b-%y %H:%M"],
        ["%B %d, %Y %I:%M %p"],
        ["%d-%m-%y %H:%M"],
        ["%a, %d %b %Y %H:%M:%S GMT"],
        ["%a %b %d %H:%M:%S +0200 %Y"],
    ],
)
def test_dates_are_read_in_their_own_local_time(made, forms):
    when = pd.date_range("2023-01-01 00:30", periods=100, freq="53h")
    texts = [moment.strftime(forms[i % len(forms)]) for i, moment in enumerate(when)]
    cells = made.cells(table_of(pd.DataFrame({"t": texts})))
    for what in ("month", "day", "hour"):
        assert cells[f"t.{what}"].tolist() == getattr(when, what).tolist()


def test_a_short_year_that_may_come_first_is_asked_about(made):
    when = pd.date_range("2021-01-01", periods=600)
    with pytest.raises(InputError, match="%y/%m/%d"):
        made.write(t=when.strftime("%y/%m/%d")).load()
    assert made.cells(made.load("date_format=%y/%m/%d").table)["t.day"].tolist() == list(when.day)


@pytest.mark.parametrize(
    ("cells", "role"),
    [
        (["Marketing 10", "Junior 12", "Decor 20"] * 200, "categorical"),
        (["0", "1", "2"] * 200 + ["3+"], "code"),
        ([*map(str, range(1, 23)), "X", "Y"] * 25 + ["MT"], "code"),
        ([f"{size}{kind}" for size in range(116, 540, 40) for kind in "id"] * 30, "categorical"),
        ([f"row_{i}" for i in range(600)], "drop"),
    ],
    ids=["no months", "no stray", "chromosomes", "no units", "a counter"],
)
def test_texts_that_hold_numbers(cells, role):
    assert infer_role(pd.Series(cells, name="x"))[0] == role


def test_a_date_of_zeros_is_missing(made):
    cells = made.cells(table_of(pd.DataFrame({"t": ["0000-00-00", *["2024-01-31"] * 9]})))
    np.testing.assert_array_equal(cells["t.day"], [np.nan, *[31] * 9])


def test_one_file_settles_the_order_of_dates_for_both(made):
    made.write(t=["01/02/2024", "03/04/2024"] * 299 + ["01/02/2024", "25/04/2024"])
    assert made.cells(made.load().table)["t.month"][:2].tolist() == [2, 4]


def test_the_date_format_is_obeyed_even_for_a_year_first(made):
    table = made.write(t=["2024-01-02", "2024-03-04"] * 300).load("date_format=%Y-%d-%m").table
    assert made.cells(table)["t.month"][:2].tolist() == [2, 4]


def test_a_date_that_is_the_id_is_a_feature(made):
    made.write(id=pd.date_range("2011-01-01", periods=600, freq="h"))
    assert made.cells(made.load().table)["id.hour"].tolist() == [i % 24 for i in range(600)]


def test_text_needs_no_spaces(made):
    words = ["失望", "满意", "快递", "价格", "包装", "颜色", "尺寸", "商店"]
    reviews = pd.Series(["".join(made.random.choice(words, 6)) for _ in range(300)])
    cells = made.cells(table_of(reviews.to_frame("t")))
    assert cells["t.has_满意"].tolist() == reviews.str.contains("满意").tolist()


@pytest.mark.parametrize(
    ("cells", "counts"),
    [
        (["red"] * 30 + ["Red"] + ["blue"] * 10 + ["BLUE"] * 10, [31, 20]),
        (["aB"] * 30 + ["Ab"] * 2, [30, 2]),
        (["a"] * 30 + ["A"] * 20, [30, 20]),
        (["caf\u00e9", "cafe\u0301", "tea"], [2, 1]),
    ],
)
def test_a_stray_spelling_joins_its_level_and_codes_stay_apart(cells, counts):
    table = table_of(pd.DataFrame({"x": cells}))
    assert table.schema.counts["x"] == np.bincount(table.codes[:, 0]).tolist() == counts


@pytest.mark.parametrize("seed", range(5))
def test_codes_are_told_from_quantities_by_their_values(seed):
    random, n = np.random.default_rng(seed), 20_000
    popular = 1 / np.arange(1, 401)

    def drawn(choices):
        return random.choice(random.permutation(choices)[:400], n, p=popular / popular.sum())

    amounts = random.lognormal(8, 1, n).round()
    columns = {
        "sparse codes": drawn(np.arange(100_000, 130_000)),
        "dense codes": drawn(np.arange(400)),
        "counts": random.negative_binomial(1, 0.02, n),
        "amounts": amounts,
        "round prices": np.where(random.random(n) < 0.6, amounts.round(-2), amounts),
        "prices in 99": drawn(np.arange(99, 50_000, 100)),
    }
    roles = {name: infer_role(pd.Series(x * 1.0, name="x"))[0] for name, x in columns.items()}
    assert roles == {name: "code" if "codes" in name else "numeric" for name in columns}


@few
@given(st.integers(0, 999))
def test_spelling_and_order_change_nothing(made, seed):
    random, rows = (
        np.random.default_rng(seed),
        made.rows.assign(y=made.rows["y"].map({0: "no", 1: "yes"})),
    )
    rows["day"] = pd.Timestamp("2022-01-01") + pd.to_timedelta(random.integers(300, size=600), "D")
    other = rows.assign(
        a=rows["a"].astype(str).str.replace(".", random.choice([".", ","])),
        day=rows["day"].dt.strftime(["%d/%m/%Y", "%m/%d/%y", "%d %b %Y", "%Y%m%d"][seed % 4]),
        colour=rows["colour"].where(random.random(600) < 0.9, rows["colour"].str.upper()),
        y=rows["y"].where(random.random(600) < 0.9, rows["y"].str.title()),
    )
    order = random.permutation(600)
    first = made.load(frames={"train": rows})
    second = made.load(frames={"train": other.iloc[order, random.permutation(5)]})
    assert made.cells(second.table).equals(made.cells(first.table[order]))
    assert (second.y == first.y[order]).all() and second.task == first.task
    assert (second.folds.fold == first.folds.fold[order]).all()


@pytest.mark.parametrize("days", [pd.date_range, pd.period_range])
def test_an_unnamed_index_of_dates_is_a_column(made, days):
    rows = made.rows.set_axis(days("2021-01-01", periods=600, freq="D"))
    data = made.load(frames={"train": rows})
    for table in (data.table, data.reader.read(rows)[1]):
        assert made.cells(table)["date.weekday"].tolist() == rows.index.day_of_week.tolist()


@pytest.mark.parametrize("name", ["visit_nbr", "store_id", "zip"])
def test_a_name_like_a_codes_adds_a_reading_and_takes_none_away(made, name):
    x = made.random.integers(1, 400, 600)
    cells = made.cells(table_of(pd.DataFrame({name: x})))
    assert cells[f"{name}.value"].tolist() == x.tolist()
    assert cells[name].tolist() == list(map(str, x))


@pytest.mark.parametrize("seed", range(3))
def test_the_labels_show_codes_that_neither_name_nor_counts_do(made, seed):
    random = np.random.default_rng(seed)
    a, b, c = random.integers(90, size=(3, 600))
    y = random.normal(size=90)[a] + np.sin(b / 10) + random.normal(0, 0.5, 600)
    made.write(a=a, b=b, c=c, y=y).load("task=regression", "metric=rmse")
    assert (made.config.columns["code"], made.config.columns["numeric"]) == (["a"], ["b", "c"])


ROW = np.arange(600)
SHUFFLED = np.random.default_rng(1).permutation(600)
NOISE = np.random.default_rng(2).normal(size=600)


@pytest.mark.parametrize(
    ("name", "x", "y", "kept"),
    [
        ("depth", SHUFFLED, SHUFFLED + 50 * NOISE, True),
        ("part_no", SHUFFLED, SHUFFLED + 0.5, True),
        ("t", ROW, NOISE, True),
        ("days", ROW, ROW + 0.5, True),
        ("order_id", 7 + ROW, ROW + 50 * NOISE, True),
        ("order_id", 7 + ROW, NOISE, False),
        ("t", 3 * ROW, np.sort(NOISE), False),
        ("t", ROW % 400, ROW + 50 * NOISE, False),
    ],
)
def test_a_counter_is_dropped_only_if_it_can_tell_nothing(made, name, x, y, kept):
    data = made.write(y=y, **{name: x}).load("task=regression", "metric=rmse", "allow_drift=['*']")
    assert (name in data.table.schema.names) == kept


def test_a_first_column_that_counts_is_the_id_and_may_be_a_clock_too(made):
    made.rows = made.rows.rename(columns={"id": "t"})
    for y, is_feature in [(NOISE, False), (ROW + 50 * NOISE, True)]:
        found = made.write(y=y).init()
        assert (found["id"], "t" in found["columns"]["numeric"]) == ("t", is_feature)


def test_an_estimator_reads_a_batch_of_one_level_as_that_level():
    rows = pd.DataFrame({"alley": ["NA", "NA", "paved"] * 10})
    schema = fit_schema(rows)
    for batch in (rows[:2], rows[:2].to_numpy()):
        assert to_table(schema, batch).codes.tolist() == [[0], [0]]


def test_a_dates_part_is_left_out_where_the_test_rows_have_other_values():
    days = pd.DataFrame({"sold": pd.date_range("2020-01-01", "2021-12-31")})
    splits = {"ends": days["sold"].dt.day < 20, "shuffled": np.arange(len(days)) % 3 > 0}
    names = {}
    for split, is_train in splits.items():
        sheets = [Sheet("train", days[is_train]), Sheet("test", days[~is_train])]
        names[split] = set(Schema.fit(sheets, {"sold": "date"}).names)
    assert names["shuffled"] - names["ends"] == {"sold.day", "sold.week"}
