"""Broken columns stop, real shifts are told, and ordinary new rows pass in silence."""

import numpy as np
import pandas as pd
import pytest

from swapstack.errors import InputError
from swapstack.table.reader import Reader

DAYS = pd.date_range("2021-01-01", periods=600)
WEEK = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"]


def regression(made, y, test=lambda rows: rows, **columns):
    made.write(test=test, y=y + made.random.normal(0, 0.3, 600), **columns)
    return made.load("task=regression", "metric=rmse")


def stored(dataset, folder):
    dataset.reader.save(folder)
    return Reader.load(folder)


@pytest.mark.parametrize("factor", [1000, 0.001])
def test_other_units_stop_though_only_an_interaction_shows_the_column(made, tmp_path, factor):
    def rescaled(rows):
        return rows.assign(dose=rows["dose"] * factor)

    dose = made.random.normal(5, 1, 600)
    y = 2 * made.rows["a"] * (dose - 5)
    reader = stored(regression(made, y, dose=dose), tmp_path)
    with pytest.raises(InputError, match=r"'dose' .* another scale"):
        reader.read(rescaled(made.rows[400:]))
    with pytest.raises(InputError, match=r"'dose' .* another scale"):
        regression(made, y, rescaled)


@pytest.mark.parametrize("in_time", [False, True])
def test_a_lag_that_the_test_rows_mostly_lack_stops(made, in_time):
    y = pd.Series(np.sin(np.arange(600) / 40) * 3)
    lag = y.shift(20).where(np.arange(600) < 420)
    with pytest.raises(InputError, match=r"'lag' .* is empty in 90%"):
        regression(made, y, lag=lag, **({"day": DAYS} if in_time else {}))


def test_what_follows_the_season_may_be_empty_or_new(made, capsys):
    days = pd.date_range("2021-01-01", periods=600, freq="2D")
    snow = np.where(days.month.isin([11, 12, 1, 2, 3]), made.random.random(600) + 1, np.nan)
    rows = pd.DataFrame({"day": days, "snow": snow, "month": days.month, "nth": days.day_of_year})
    rows = rows.assign(name=days.strftime("%b"), y=np.nan_to_num(snow) + days.month / 4)
    for end in (59, 90, 365, 440):  # the next months are new, start a year, and have no snow
        frames = {"train": rows[:end], "test": rows[end : end + 25].drop(columns="y")}
        assert made.load("id=''", "task=regression", "metric=rmse", frames=frames).folds.in_time
    assert "unlike" not in capsys.readouterr().err


def test_a_column_that_began_in_the_last_season_may_change_its_size(made):
    days = np.arange(600)
    discount = made.random.lognormal(np.where(days < 400, 5, 2.5), 1.5)
    discount[days < 320] = np.nan
    data = regression(made, np.nan_to_num(np.log(discount)), day=DAYS, discount=discount)
    assert data.folds.in_time and data.reader.profiles["discount"].matters


@pytest.mark.parametrize("change", [lambda a: 3 * a, lambda a: a + 2.5, lambda a: a.where(a < 0.4)])
def test_a_real_shift_runs_and_is_told(made, capsys, change):
    data = regression(made, made.rows["a"], lambda rows: rows.assign(a=change(rows["a"])))
    assert not made.config.folds.by and data.drift["column"][0] == "a"
    assert "The score will not hold" in capsys.readouterr().err


def test_a_narrow_batch_is_no_fault(made, tmp_path):
    school = np.arange(600) % 15
    size = np.append(made.random.integers(100, 400, 14), 9000)[school]
    price = made.random.lognormal(3, 1.5, 600)
    score = np.where(school == 3, np.nan, made.random.normal(size=600))
    columns = {"school": [f"s{i}" for i in school], "size": size, "price": price, "score": score}
    y = np.log(size) + np.log(price) + np.nan_to_num(score)
    reader, rows = stored(regression(made, y, **columns), tmp_path), made.rows
    batches = [rows[school == 3], rows[school == 14], rows.nlargest(20, "price"), rows[:1]]
    batches += [rows.nsmallest(20, "price"), rows[school == 5].assign(school="new", size=9900)]
    batches += [rows[:20].assign(score=np.nan)]
    for batch in batches:
        assert len(reader.read(batch)[0]) == len(batch)


@pytest.mark.parametrize(
    ("levels", "spell", "rows"),
    [
        (["male", "female"], lambda cells: cells.str[0], 1),
        (["male", "female"], lambda cells: cells.replace("male", "man"), 8),
        ([1, 2], lambda cells: cells - 1, 8),
        (WEEK, lambda cells: cells.str[:3], 60),
        (WEEK, lambda cells: cells.map(WEEK.index), 60),
        ([f"S{i}" for i in range(8)], lambda cells: cells.str.replace("S", "S-00"), 60),
    ],
)
def test_unknown_spellings_stop_predict(made, tmp_path, levels, spell, rows):
    level = np.arange(600) % len(levels)
    reader = stored(regression(made, level, kind=np.array(levels)[level]), tmp_path)
    batch = made.rows[:rows]
    with pytest.raises(InputError, match=r"'kind' .* has other"):
        reader.read(batch.assign(kind=spell(batch["kind"])))


@pytest.mark.parametrize(
    ("old", "new", "shares"),
    [
        (["low", "medium", "high"], ["bajo", "medio", "alto"], None),
        (["low", "medium", "high"], ["low", "average", "high"], None),
        (
            ["red", "green", "blue", "black"],
            ["rouge", "vert", "bleu", "noir"],
            [0.5, 0.3, 0.1, 0.1],
        ),
        ([1, 2, 3, 4, 5], [10, 20, 30, 40, 50], None),
        ([1, 2, 3, 4, 5], [0] * 5, None),
    ],
)
def test_a_few_values_in_another_language_or_unit_are_no_new_groups(made, old, new, shares):
    level = made.random.choice(len(old), 600, p=shares)
    kind = np.where(np.arange(600) < 400, np.array(old)[level], np.array(new)[level])
    with pytest.raises(InputError, match="'kind'"):
        regression(made, level, kind=kind)


def test_a_few_rows_with_one_new_word_are_no_translation(made, tmp_path):
    reader = stored(regression(made, pd.factorize(made.rows["colour"])[0]), tmp_path)
    for rows in range(1, 12):
        assert len(reader.read(made.rows[:rows].assign(colour="purple"))[0]) == rows
    with pytest.raises(InputError, match="other levels"):
        reader.read(made.rows[:9].assign(colour=["piros", "zöld", "kék"] * 3))


def test_as_many_new_words_are_groups_if_their_sizes_differ(made):
    sizes = [135, 135, 130, 150, 30, 20]
    place = np.repeat(["Oslo", "Rome", "Bern", "Kyiv", "Lyon", "Sofia"], sizes)
    regression(made, pd.factorize(place)[0], kind=place)
    assert made.config.folds.by == "kind"


def test_shuffled_folds_by_choice_run_on_later_weeks(made, capsys):
    week = np.arange(600) // 10
    made.write(week=week, y=week + made.rows["a"])
    assert not made.load("task=regression", "metric=rmse", "folds.kind=plain").folds.in_time
    assert "folds.horizon = 20" in capsys.readouterr().err
