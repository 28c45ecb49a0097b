"""Side tables: joined as the settings say, found by init, and stored with the run."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import swapstack
from swapstack.cli import main
from swapstack.errors import InputError

ROW = np.arange(600)
DAYS = pd.date_range("2021-01-01", periods=30)


def side(name, **columns):
    Path("input").mkdir(exist_ok=True)
    frame = pd.DataFrame(columns)
    frame.to_csv(f"input/{name}.csv", index=False)
    return frame


def join(name, *on):
    return f"join=[{{file='{name}.csv', on={list(on)}}}]"


@settings(max_examples=5, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.integers(0, 99))
def test_a_join_agrees_with_pandas_in_any_spelling_and_order(made, seed):
    random = np.random.default_rng(seed)
    pairs = random.permutation(300)[:250]
    shop, day = random.integers(10, size=600), DAYS[random.integers(30, size=600)]
    known = pd.DataFrame({"shop": pairs // 30, "day": DAYS[pairs % 30], "heat": pairs / 4})
    side(
        "weather",
        SHOP=known["shop"] * 1.0,
        day=known["day"].dt.strftime("%d/%m/%Y"),
        heat=known["heat"],
    )
    data = made.write(shop=shop, day=day).load(join("weather", "shop", "day"))
    expected = made.rows.merge(known, how="left", on=["shop", "day"])["heat"]
    np.testing.assert_array_equal(made.cells(data.table)["weather.heat"], expected)


def test_several_rows_for_a_key_are_aggregated(made):
    random = made.random
    orders = side(
        "orders",
        id=random.integers(600, size=1500),
        price=random.integers(100, size=1500) / 4,
        kind=random.choice(["book", "toy"], 1500),
        when=DAYS[random.integers(30, size=1500)],
    )
    cells = made.cells(made.write().load(join("orders", "id")).table)
    by_id = orders.groupby("id")
    expected = {
        "rows": by_id.size().reindex(ROW, fill_value=0),
        "price.mean": by_id["price"].mean(),
        "price.max": by_id["price"].max(),
        "kind.distinct": by_id["kind"].nunique(),
        "when.last": (by_id["when"].max() - pd.Timestamp("2020-01-01")).dt.days,
    }
    for name, column in expected.items():
        np.testing.assert_allclose(cells[f"orders.{name}"], column.reindex(ROW), rtol=1e-6)
    commonest = by_id["kind"].agg(lambda kinds: kinds.mode()[0])
    assert cells["orders.kind.commonest"].dropna().to_dict() == commonest.to_dict()


@pytest.mark.parametrize(
    ("columns", "on", "message"),
    [
        ({"id": ROW, "y": 1}, "id", "has the target 'y'"),
        ({"id": ROW, "x": 1}, "colour", "side.csv has no column 'colour'"),
        ({"shop": ROW, "x": 1}, "shop", "train.csv has no column 'shop'"),
        ({"id": ROW + 1000, "x": 1}, "id", "No row of .*side.csv matches"),
    ],
)
def test_a_faulty_join_is_refused(made, columns, on, message):
    side("side", **columns)
    with pytest.raises(InputError, match=message):
        made.write().load(join("side", on))


def test_a_stray_word_does_not_hide_the_numbers_that_are_aggregated(made):
    side("orders", id=[0, *ROW, *ROW], price=["#DIV/0!", *ROW, *(ROW + 1)])
    data = made.write().load(
        join("orders", "id"), "columns.drop=['*.commonest']", "allow_drift=['*']"
    )
    np.testing.assert_array_equal(made.cells(data.table)["orders.price.mean"], ROW + 0.5)


def shops(made):
    """The target follows the size of the shop, and most shops have few rows."""
    random = made.random
    shop, size = random.integers(300, size=600), random.normal(size=400).round(2)
    made.write(shop=shop, y=(2 * size[shop] + made.rows["a"]).round(3))
    side("shops", shop=np.arange(400), size=size, town=random.choice(["A", "B"], 400))
    return size


def test_init_takes_only_a_table_that_helps_the_test_rows_too(made):
    shops(made)
    side("noise", shop=np.arange(300), x=made.random.normal(size=300))
    side("tells", id=ROW[:400], x=made.rows["y"][:400])
    side("answers", id=ROW, y=made.rows["y"])
    side("unrelated", p=[1, 2], q=[3, 4])
    found = made.init()
    assert found["join"] == [{"file": "shops.csv", "on": ["shop"]}]
    assert made.init() == found

    path = Path("input/competition.toml")
    left_out = [line for line in path.read_text().splitlines() if line.startswith("    # {")]
    assert len(left_out) == 2
    assert "noise.csv" in left_out[0] and "a trial's error" in left_out[0]
    assert "tells.csv" in left_out[1] and "but 0% of" in left_out[1]
    path.write_text(path.read_text().replace(left_out[0], left_out[0].replace("# ", "", 1)))
    assert [entry["file"] for entry in made.init()["join"]] == ["noise.csv", "shops.csv"]


def test_on_random_labels_the_trial_takes_no_table_of_noise(made):
    made.write(shop=ROW % 60, y=made.random.integers(2, size=600))
    for k, (key, rows) in enumerate([("id", 600), ("shop", 60)] * 2):
        side(f"noise{k}", **{key: np.arange(rows)}, x=made.random.normal(size=rows))
    assert made.init()["join"] == []


def test_predict_needs_only_the_run_folder(made):
    size = shops(made)
    made.init()
    quick = ["--preset", "quick", "--set", "learners=['lightgbm']", "--set", "workers=1"]
    assert main(["run", *quick, "--output", "run", "--submission", "run.csv"]) == 0
    shutil.move("input/test.csv", "new.csv")
    shutil.rmtree("input")
    assert main(["predict", "new.csv", "--output", "run", "--submission", "again.csv"]) == 0
    assert Path("again.csv").read_bytes() == Path("run.csv").read_bytes()

    made.rows[:100].drop(columns="y").assign(shop=np.arange(300, 400)).to_csv(
        "new.csv", index=False
    )
    assert main(["predict", "new.csv", "--output", "run", "--submission", "shops.csv"]) == 0
    assert np.corrcoef(pd.read_csv("shops.csv")["y"], size[300:])[0, 1] > 0.7


def test_python_joins_a_frame_as_it_joins_the_file(made, capsys):
    shops(made)
    train, test = pd.read_csv("input/train.csv"), pd.read_csv("input/test.csv")
    frame = pd.read_csv("input/shops.csv").set_index("shop")
    quick = {"preset": "quick", "learners": ["lightgbm"], "workers": 1}

    def run(file):
        return swapstack.run(train, test, join=[{"file": file, "on": ["shop"]}], **quick)

    shutil.copy("input/shops.csv", "input/join1.csv")
    by_file, by_frame = run("join1.csv").submission, run(frame)
    assert "Reusing" in capsys.readouterr().err
    pd.testing.assert_frame_equal(by_frame.submission, by_file)
    pd.testing.assert_frame_equal(by_frame.predict(test), by_file)
