import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tables import write

import swapstack
from swapstack.cli import main
from swapstack.guess.frames import fit_schema, to_table
from swapstack.stages.history import History
from swapstack.stages.past import Past
from swapstack.task.labels import Labels

QUICK = {"target": "y", "preset": "quick", "device": "cpu", "metric": "mae"}


def sales(frequency, count, period, seed=0):
    """Twelve series of very different sizes, each with a season of its own, that grow."""
    random = np.random.default_rng(seed)
    dates = pd.date_range("2018-01-01", periods=count, freq=frequency)
    frames = []
    for number in range(12):
        season = random.uniform(0.5, 1.5, period)[np.arange(count) % period]
        y = 2.0**number * season * (1 + np.arange(count) / count) * random.normal(1, 0.03, count)
        keys = {"shop": f"s{number % 3}", "item": number // 3, "noise": random.normal(size=count)}
        frames.append(pd.DataFrame({"date": dates, **keys, "y": y}))
    return pd.concat(frames, ignore_index=True), dates


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 9), st.integers(-5, 5)), min_size=1))
def test_a_window_is_the_mean_of_its_series_rows(rows):
    keys, time, y = np.array(rows, float).T
    past = Past(keys, time, y[:, None], np.ones(len(y)), np.ones(len(y)))
    window = past.window(past.series(keys), time - 4, time - 1)
    for i in range(len(y)):
        own = y[(keys == keys[i]) & (time > time[i] - 4) & (time <= time[i] - 1)]
        assert window.y[i, 0] == pytest.approx(own.mean() if len(own) else np.nan, nan_ok=True)


def test_a_training_row_sees_no_label_that_is_nearer_than_a_test_rows():
    frame, dates = sales("D", 60, 7)
    y = frame.pop("y").to_numpy() > 30
    table = to_table(fit_schema(frame), frame)
    changed = np.where(frame["date"] >= dates[40], ~y, y)
    settings = {"time": "date", "series": ["item", "shop"], "periods": [7], "gap": 5, "horizon": 9}
    before, after = (
        History(**settings).fit_transform(table, Labels(own, "binary", 1, np.arange(720) % 10))
        for own in (y, changed)
    )
    same = np.isclose(before.numbers, after.numbers, atol=1e-6, equal_nan=True).all(1)
    assert same[frame["date"] <= dates[45]].all() and not same[frame["date"] > dates[55]].any()
    assert set(before.column("history horizon")[frame["date"] > dates[20]]) == set(range(6, 15))


@pytest.mark.parametrize(
    ("frequency", "count", "period", "step", "periods"),
    [("D", 120, 7, 1, [7]), ("7D", 150, 52, 7, [364]), ("MS", 60, 12, 30.4, [365.25])],
)
def test_init_finds_the_series_and_the_run_beats_copying_the_last_season(
    frequency, count, period, step, periods
):
    frame, dates = sales(frequency, count, period)
    frame["copied"] = frame.groupby(["shop", "item"])["y"].shift(period * -(-14 // period))
    train, test = frame[frame["date"] < dates[-14]], frame[frame["date"] >= dates[-14]]
    write(train.drop(columns="copied"), test.drop(columns=["y", "copied"]))
    assert main(["init", "input", "--metric", "mae", "--target", "y"]) == 0
    found = tomllib.loads(Path("input/competition.toml").read_text())["history"]
    assert (found["series"], found["periods"]) == (["item", "shop"], periods)
    assert found["step"] == pytest.approx(step, rel=0.01)

    run = swapstack.run(learners=["lightgbm"], preset="quick")
    error = np.abs(run.submission["y"].to_numpy() - test["y"]).mean()
    assert error < 0.8 * np.abs(test["copied"] - test["y"]).mean()
    assert run.predict("input/test.csv").equals(run.submission)
    later = run.predict(test.assign(date=test["date"] + (dates[period] - dates[0])))
    assert np.corrcoef(later["y"], test["y"])[0, 1] > 0.98


def test_trees_and_networks_follow_a_trend_past_the_training_range():
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"date": pd.date_range("2020-01-01", periods=700)})
    frame["x"] = random.normal(size=700)
    frame["y"] = frame.index / 40 + frame["x"] + random.normal(0, 0.3, 700)
    train, test = frame[:560], frame[560:]
    run = swapstack.run(train, test.drop(columns="y"), learners=["lightgbm", "embedding"], **QUICK)
    for name in ("lightgbm", "embedding"):  # the last training level would be 1.75 off
        assert np.abs(run.test[name] - test["y"]).mean() < 0.8
