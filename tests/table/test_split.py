"""The folds that are chosen, on generated competitions."""

import lightgbm
import numpy as np
import pandas as pd
import pytest
import splits


def load(made, rows, is_test, *settings):
    frames = {"train": rows[~is_test], "test": rows[is_test].drop(columns="y")}
    return made.load("id=''", "task=regression", "metric=rmse", *settings, frames=frames)


def errors(data, answers):
    """The out-of-fold and test RMSE of trees that stop early on an inner fold."""
    X, y = np.column_stack([data.table.numbers, data.table.codes]), data.y[:, 0]
    levels = list(range(data.table.numbers.shape[1], X.shape[1]))
    parameters = {"learning_rate": 0.2, "min_data_in_leaf": 3, "num_leaves": 16, "verbosity": -1}
    parameters |= {"early_stopping_round": 10, "min_data_per_group": 3, "cat_smooth": 1}

    def fit(k):
        rows = data.folds.train_rows(k)
        stop = data.folds.inner(rows, 0) == 0
        train = lightgbm.Dataset(X[rows[~stop]], y[rows[~stop]], categorical_feature=levels)
        return lightgbm.train(
            parameters, train, 150, [train.create_valid(X[rows[stop]], y[rows[stop]])]
        )

    misses = []
    for k in range(len(data.folds.names)):
        valid = np.flatnonzero(data.folds.fold == k)
        misses += list(fit(k).predict(X[valid]) - y[valid])
    test = fit(None).predict(X[len(y) :]) - answers
    return np.sqrt(np.mean(np.square(misses))), np.sqrt(np.mean(test**2))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("split", "kind", "more"),
    [
        (splits.shuffled, "stratified", set()),
        (splits.new_groups, "group", {"by"}),
        (splits.partly_new_groups, "group", {"by", "new"}),
        (splits.new_pairs, "group", {"by"}),
        (splits.copied_rows, "group", {"by"}),
        (splits.blocks, "blocks", {"by", "span"}),
        (splits.later, "time", {"by", "horizon"}),
        (splits.later_in_series, "time", {"by", "horizon", "series"}),
    ],
)
def test_the_out_of_fold_error_is_near_the_test_error(made, capsys, split, kind, more, seed):
    rows, is_test = split(np.random.default_rng(seed))
    data = load(made, rows, is_test)
    chosen = made.config.folds
    assert (chosen.kind, chosen.model_fields_set - {"kind"}) == (kind, more)
    assert "will not hold" not in capsys.readouterr().err
    oof, test = errors(data, rows["y"][is_test].to_numpy())
    assert oof == pytest.approx(test, rel=0.3)


@pytest.mark.parametrize("split", [splits.new_groups, splits.partly_new_groups, splits.blocks])
def test_inner_folds_lie_as_far_as_the_test_rows(made, split):
    rows, is_test = split(np.random.default_rng(0))
    folds = load(made, rows, is_test).folds
    cells = pd.factorize(rows[made.config.folds.by], sort=True)[0]
    old, inner = cells[~is_test], folds.inner(folds.train_rows(None), 0)

    def distance(new, known):
        gaps = np.abs(new[:, None] - np.unique(known)).min(axis=1)
        return np.mean(gaps if split is splits.blocks else gaps > 0)

    found = np.mean([distance(old[inner == k], old[inner != k]) for k in range(10)])
    assert found == pytest.approx(distance(cells[is_test], old), rel=0.3)


@pytest.mark.parametrize(("horizon", "gap"), [(1, 0), (30, 0), (30, 50), (150, 0), (250, 0)])
def test_forward_folds_have_the_horizon_and_most_of_the_past(made, horizon, gap):
    day = np.repeat(np.r_[:500, 500 + gap : 500 + gap + horizon], 2)
    rows = pd.DataFrame({"day": day, "y": made.random.normal(size=len(day))})
    folds = load(made, rows, day >= 500).folds
    assert len(folds.names) > 1 and folds.time.tolist() == day[:1000].tolist()
    for k in range(len(folds.names)):
        train = folds.train_rows(k)
        ahead = folds.time[folds.fold == k] - folds.time[train].max()
        assert len(train) >= min(600, 0.9 * len(folds.train_rows(len(folds.names) - 1))) - 2
        assert ahead.min() == gap + 1
        assert ahead.max() == pytest.approx(gap + max(horizon, 15), abs=2)
        assert folds.inner(train, k)[-1] == 9  # the first bags learn from the latest rows


@pytest.mark.parametrize(("smooth", "kind"), [(True, "time"), (False, "group")])
def test_the_labels_tell_a_clock_from_numbered_groups(made, smooth, kind):
    number = np.arange(1200) // 20
    effect = np.cumsum(np.ones(60)) if smooth else made.random.normal(size=60)
    rows = pd.DataFrame({"k": number, "x": made.random.random(1200), "y": effect[number]})
    load(made, rows, number >= 45)
    assert (made.config.folds.kind, made.config.folds.by) == (kind, "k")


def test_among_few_groups_no_one_group_stops_training(made):
    site = np.arange(900) % 6
    rows = pd.DataFrame({"site": [f"S{i}" for i in site], "y": made.random.normal(size=900)})
    folds = load(made, rows, site >= 4).folds
    assert pd.crosstab(folds.fold, site[site < 4]).gt(0).sum().tolist() == [1] * 4
    assert pd.crosstab(folds.inner(folds.train_rows(None), 0), site[site < 4]).gt(0).all(axis=None)


@pytest.mark.parametrize("seed", range(8))
def test_a_few_sites_may_have_any_numbers_as_names(made, seed):
    random = np.random.default_rng(seed)
    old, new = random.integers(3, 11), random.integers(1, 7)
    site = random.integers(old + new, size=400)
    names = random.choice(np.arange(200, 1000), 20, replace=False)
    rows = pd.DataFrame({"k": names[site], "x": random.random(400), "y": random.random(400)})
    load(made, rows, site >= old)
    assert (made.config.folds.kind, made.config.folds.by) == ("group", "k")


def test_extra_rows_leave_the_folds_of_partly_new_groups_as_they_are(made):
    rows = made.rows.assign(who=np.arange(600) // 5)
    settings = ["folds.kind=group", "folds.by=who", "folds.new=0.5"]
    alone = made.load(*settings, frames={"train": rows[:400]}).folds
    joined = made.load(*settings, frames={"train": rows[:400], "extra": [rows[400:]]}).folds
    assert joined.fold[:400].tolist() == alone.fold.tolist()


def test_a_clock_is_found_though_its_numbers_repeat_like_codes(made):
    day = np.repeat(np.arange(120), made.random.choice([2, 40], 120))
    rows = pd.DataFrame({"k": day, "y": day + made.random.normal(size=len(day))})
    assert load(made, rows, day >= 100).folds.in_time and "k" in made.config.columns["code"]


def test_a_weekly_pattern_does_not_hide_an_unnamed_clock(made):
    day = np.arange(900) // 3
    y = np.array([2, -1, 0, 1, -2, 1, -1])[day % 7] + day / 150
    assert load(made, pd.DataFrame({"k": day, "y": y}), day >= 250).folds.in_time


CITIES = ["Oslo", "Rome", "Bern", "Madrid", "Vienna", "Lisbon", "Prague", "Dublin", "Kyiv", "Sofia"]


@pytest.mark.parametrize(
    "names",
    [
        CITIES[:6],
        CITIES,
        ["farm 1", "farm 2", "farm 3", "farm 4"],
        [f"site {letter}" for letter in "ABCDEF"],
        ["a1", "a2", "a3", "b1", "b2", "b3"],
    ],
)
def test_as_many_new_groups_as_old_ones_are_no_respelling(made, names):
    site = np.arange(600) % len(names)
    rows = pd.DataFrame({"site": np.array(names)[site], "y": site + made.random.random(600)})
    folds = load(made, rows.assign(x=made.random.random(600)), site >= len(names) / 2).folds
    assert made.config.folds.by == "site" and len(folds.names) == len(names) / 2


@pytest.mark.parametrize(
    "written",
    [
        lambda days, dates: [f"{day.year}年{day.month}月{day.day}日" for day in dates],
        lambda days, dates: [f"{day.year}년 {day.month:02}월 {day.day:02}일" for day in dates],
        lambda days, dates: 44_000 + days,
        lambda days, dates: days**0.4,  # ever more rows in a unit of time
    ],
)
def test_an_unsorted_clock_is_found_without_a_name(made, written):
    days = made.random.uniform(0, 500, 800)
    dates = pd.Timestamp("2021-01-01") + pd.to_timedelta(days, "D")
    rows = pd.DataFrame({"k": written(days, dates), "y": made.random.normal(size=800)})
    assert load(made, rows, days >= 400).folds.in_time


def test_a_series_has_a_clock_only_where_rows_come_last_for_that_series(made):
    well, step = np.divmod(np.arange(1500), 50)
    rows = pd.DataFrame({"well": [f"w{i}" for i in well], "y": made.random.normal(size=1500)})
    load(made, rows.assign(age=made.random.uniform(0, 200, 30)[well] + 1.37 * step), step >= 40)
    assert (made.config.folds.by, made.config.folds.series) == ("age", ["well"])
    higher = made.random.normal(size=1500) + 4 * (step >= 40)
    assert not load(made, rows.assign(age=higher), step >= 40, "allow_drift=['age']").folds.in_time
