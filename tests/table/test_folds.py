import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from swapstack.config.settings import FoldSettings
from swapstack.errors import InputError
from swapstack.table.folds import make_folds

DAYS = pd.date_range("2021-01-01", periods=600)


def folds_of(y, shops=0, ids=None, **settings):
    frame = pd.DataFrame({"shop": np.zeros(len(y)) + shops})
    ids = pd.Index(np.arange(len(y)) if ids is None else ids).astype(str)
    return make_folds(FoldSettings(**settings), [frame], ids, y[:, None], [])


@given(st.integers(20, 200), st.integers(2, 6), st.integers(0, 99))
def test_stratified_folds_are_even_whatever_the_order_of_the_rows(rows, count, seed):
    random = np.random.default_rng(seed)
    y, order = random.choice(3, rows, p=[0.8, 0.15, 0.05]), random.permutation(rows)
    folds = folds_of(y, count=count, seed=seed)
    assert np.ptp(pd.crosstab(folds.fold, y).to_numpy(), axis=0).max() <= 1
    assert (folds_of(y[order], ids=order, count=count, seed=seed).fold == folds.fold[order]).all()
    for k in range(count):
        assert folds.train_rows(k).tolist() == np.flatnonzero(folds.fold != k).tolist()
        assert np.ptp(np.bincount(folds.inner(folds.train_rows(k), seed), minlength=10)) <= 1


@pytest.mark.parametrize("groups", [60, 3000])
def test_group_folds_are_whole_and_even_in_size_and_target(groups):
    random = np.random.default_rng(0)
    by = np.repeat(np.arange(groups), random.geometric(0.1, groups))
    y = (random.random(groups) < 0.3)[by] * 1.0
    folds = folds_of(y, by, kind="group", by="shop")
    for labels in (folds.fold, folds.inner(folds.train_rows(None), 0)):
        assert pd.Series(labels).groupby(by).nunique().max() == 1
        assert np.bincount(labels).max() < 1.2 * np.bincount(labels).min()
    assert np.ptp(pd.Series(y).groupby(folds.fold).mean()) < 0.05


@pytest.mark.parametrize(
    "when",
    [
        DAYS.strftime("%Y-%m-%d"),
        DAYS.strftime("%Y%m%d"),
        DAYS.strftime("%d-%b-%y"),
        DAYS.strftime("%m/%d/%Y 03:00:00 PM"),
        DAYS.strftime("%Y-%m-%d").where(np.arange(600) != 7),
        1_609_459_200 + 86_400 * np.arange(600),
        np.arange(600) // 5,
        [f"{2020 + i // 250}-W{i % 250 // 5 + 1}" for i in range(600)],
        DAYS.strftime("%B %Y"),
        DAYS.strftime("%m/%Y"),
        DAYS.strftime("%d.%m.%y"),
        DAYS.strftime("%Y%m%dT120000"),
        [f"Q{i // 15 % 4 + 1} {2010 + i // 60}" for i in range(600)],
        [f"Week {i // 10 + 1}" for i in range(600)],
    ],
    ids=lambda when: str(when[0]),
)
def test_later_test_rows_make_time_folds(made, when):
    assert made.write(x=when).init()["folds"].keys() == {"kind", "by", "horizon"}
    folds = made.load().folds
    assert folds.in_time and made.config.folds.by == "x"
    for k in range(len(folds.names)):
        valid = np.flatnonzero(folds.fold == k)
        assert 120 < folds.train_rows(k).max() < valid.min()
        assert np.ptp(valid) == pytest.approx(200, abs=35)


@pytest.mark.parametrize(
    "names", [[f"P{i}" for i in range(100)], np.random.default_rng(0).permutation(100)]
)
def test_unseen_groups_make_group_folds(made, names):
    assert made.write(who=np.repeat(names, 8)[:600]).init()["folds"] == {
        "kind": "group",
        "by": "who",
    }
    assert pd.Series(made.load().folds.fold).groupby(made.rows["who"]).nunique().max() == 1
    assert made.write(who=np.tile(names, 6)).init()["folds"] == {"kind": "stratified"}


def test_a_name_tells_a_day_number_from_a_counter(made):
    assert made.write(n=np.arange(600)).init()["folds"] == {"kind": "stratified"}
    assert made.write(date_id=np.arange(600)).init()["folds"]["by"] == "date_id"


def test_repeated_rows_stay_together_unless_the_test_rows_repeat_them_too(made):
    rows = made.rows
    for twin, by in ((np.r_[np.arange(400) % 100, 400:600], "*"), (np.arange(600) % 100, "")):
        made.rows = rows.iloc[twin].assign(id=np.arange(600))
        assert made.write().init()["folds"].get("by", "") == by
        spread = pd.Series(made.load().folds.fold).groupby(twin[:400]).nunique().max()
        assert (spread == 1) == bool(by)


def test_a_run_finds_the_split_unless_the_settings_name_a_kind(made, capsys):
    assert made.write(day=DAYS).load().folds.in_time
    assert (made.config.folds.kind, made.config.folds.by) == ("time", "day")
    assert not made.load("folds.kind=stratified").folds.in_time
    assert 'folds.kind = "time"' in capsys.readouterr().err


def test_a_folds_file_in_time_never_trains_on_the_future(made):
    made.write(day=DAYS).init("folds.kind=time", "folds.by=day")
    pd.DataFrame({"id": range(400), "fold": np.repeat([2, 0, 3, 1], 100)}).to_csv("folds.csv")
    folds = made.load("folds.file=folds.csv").folds
    assert folds.names == ["0", "3", "1"]
    assert [folds.train_rows(k).tolist() for k in range(3)] == [
        list(range(n)) for n in (100, 200, 300)
    ]
    pd.DataFrame({"id": range(400), "fold": np.arange(400) % 4}).to_csv("folds.csv")
    with pytest.raises(InputError, match="overlap in 'day'"):
        made.load("folds.file=folds.csv")


def test_fold_minus_one_is_trained_on_and_never_scored(made):
    pd.DataFrame({"id": range(400), "fold": np.arange(400) % 4 - 1}).to_csv("folds.csv")
    folds = made.write(x=made.random.random(600)).load("folds.file=folds.csv").folds
    assert folds.names == ["0", "1", "2"]
    assert folds.train_rows(0).tolist() == [i for i in range(400) if i % 4 != 1]
    pd.DataFrame({"id": range(1, 400), "fold": np.arange(399) % 4}).to_csv("folds.csv")
    with pytest.raises(InputError, match="lacks 1 ids, such as '0'"):
        made.load("folds.file=folds.csv")


def test_an_extra_row_never_trains_the_fold_that_scores_its_twin(made):
    made.write(x=made.random.random(600))
    extra = pd.concat([made.rows[:50], made.rows[500:].assign(x=2)])[["x", "y", "colour"]]
    data = made.load(frames={"extra": [extra]})
    folds, rows = data.folds, np.arange(550)
    assert (len(data.y), len(data.table), len(data.train_ids)) == (550, 750, 400)
    assert (folds.fold[400:] == -1).all()
    assert made.cells(data.table)["a"][400:550].isna().all()
    for k in range(5):
        scored = np.flatnonzero(folds.fold == k)
        assert set(rows) - set(folds.train_rows(k)) == {*scored, *(400 + scored[scored < 50])}
    assert set(folds.inner(rows, 0)[400:]) == set(range(1, 10))


@pytest.mark.parametrize(
    "settings",
    [
        ["folds.kind=time", "folds.horizon=40", "folds.gap=10"],
        ["folds.kind=time", "folds.horizon=10", "folds.series=['colour']"],
        ["folds.kind=blocks", "folds.span=20"],
    ],
)
def test_extra_rows_train_no_fold_whose_period_they_share(made, settings):
    made.write(day=DAYS.strftime("%d/%m/%Y"))
    dated = made.rows[:400].assign(a=9.0)
    extra = [dated, dated.drop(columns="day")]
    settings = [*settings, "folds.by=day", "columns.drop=['day']"]
    folds = made.load(*settings, frames={"extra": extra}).folds
    for k in range(len(folds.names)):
        own, same_days, undated = folds.trains[k].reshape(3, 400)
        assert (own == same_days).all() and undated.all()
        assert not own[folds.fold[:400] == k].any()


def test_a_stray_word_among_periods_is_no_time(made):
    weeks = np.array([f"Week {i // 10 + 1}" for i in range(600)], object)
    weeks[590] = "unknown"
    assert made.write(x=weeks).init()["folds"]["by"] == "x"
