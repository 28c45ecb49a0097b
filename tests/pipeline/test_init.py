import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from tables import rows, write

from swapstack.cli import main
from swapstack.config.load import Options, load
from swapstack.data.dataset import load_dataset


def inferred(*options, folder="input"):
    assert main(["init", str(folder), "--competition", "found.toml", *options]) == 0
    return tomllib.loads(Path("found.toml").read_text())


def test_each_kind_of_column_gets_its_treatment():
    random, n = np.random.default_rng(0), 400
    words = ["very good", "bad", "fine value", "slow delivery", "cheap"]
    train = rows(n).assign(
        store_id=random.integers(100, 120, n),
        sold=(pd.Timestamp("2021-03-13") + pd.to_timedelta(np.arange(n) % 300, "D")).strftime(
            "%d/%m/%Y"
        ),
        cabin=[f"{'AB'[i % 2]}/{i}/P" for i in range(n)],
        review=[" ".join(random.choice(words, 4)) for _ in range(n)],
        token=[f"x{i}" for i in range(n)],
        children=random.choice(["0", "1", "2", "3+"], n),
        age=random.choice([-999, *range(18, 80)], n),
    )
    write(train, train.drop(columns="y"))
    found = inferred()
    assert (found["id"], found["target"], found["task"], found["missing"]) == (
        "id",
        "y",
        "binary",
        ["-999"],
    )
    assert found["columns"] == {
        "numeric": ["size", "age"],
        "ordinal": ["rooms"],
        "categorical": ["colour", "shop", "store_id", "children"],
        "date": ["sold"],
        "parts": ["cabin"],
        "text": ["review"],
        "drop": ["token"],
    }
    table = load_dataset(load(Options(competition=Path("found.toml")))).table
    numbers = pd.DataFrame(table.numbers[:n], columns=table.schema.numeric)
    assert numbers.loc[0, ["sold.month", "sold.day", "sold.weekday"]].tolist() == [3, 13, 5]
    assert numbers["cabin.2"].tolist() == list(range(n))
    assert table.schema.levels["cabin.1"] == ["A", "B"]
    assert numbers["review.has_bad"].tolist() == train["review"].str.contains("bad").tolist()
    assert numbers["age"].isna().equals(train["age"] == -999)


@pytest.mark.parametrize(
    ("y", "shown", "expected"),
    [
        ([0, 1], {"y": 0.5}, ("binary", "auc")),
        ([0, 1], {"y": [0, 1] * 50}, ("binary", "accuracy")),
        ([True, False], {"y": False}, ("binary", "accuracy")),
        ([1, 2, 3, 4], {"y": 1}, ("multiclass", "accuracy")),
        ([1, 2, 3, 4], {"y": 2.5}, ("regression", "rmse")),
        ([1, 2, 3, 4], {f"Class_{k}": 0.25 for k in range(1, 5)}, ("multiclass", "logloss")),
        (list(range(100)), {"y": 0}, ("regression", "rmse")),
    ],
)
def test_the_sample_shows_the_task_and_the_metric(y, shown, expected):
    test = rows(100, seed=1).drop(columns="y")
    write(rows(200).assign(y=y * (200 // len(y))), test, test[["id"]].assign(**shown))
    found = inferred()
    assert (found["task"], found["metric"]) == expected


def test_a_code_that_the_test_rows_never_share_makes_group_folds():
    train = rows(600).assign(patient_id=np.arange(600) // 3)
    write(train, train.drop(columns="y").assign(patient_id=train["patient_id"] + 1000))
    assert inferred()["folds"] == {"kind": "group", "by": "patient_id"}
    folds = load_dataset(load(Options(competition=Path("found.toml")))).folds
    for labels in (folds.fold, *folds.slices):
        assert pd.Series(labels).groupby(train["patient_id"]).nunique().max() == 1
    write(train, train.drop(columns="y"))
    assert inferred()["folds"] == {"kind": "stratified"}


@pytest.mark.parametrize(
    ("column", "message", "cure"),
    [
        (["01/02/2024", "03/04/2024"] * 100, "day first or month first", "date_format=%d/%m/%Y"),
        (["unknown", *range(199)], "row 1 has 'unknown'", "missing=['unknown']"),
        (["oops", 1, *[1, 2, 3] * 66], "row 1 has 'oops'", "columns.categorical=['x']"),
        ([f"${i}.50" for i in range(200)], "with a unit", "columns.drop=['x']"),
    ],
)
def test_what_it_cannot_tell_it_asks(column, message, cure, capsys):
    write(rows(200).assign(x=column))
    assert main(["init", "input", "--target", "y"]) == 2
    error = capsys.readouterr().err
    assert message in error
    assert inferred("--target", "y", "--set", cure)["target"] == "y"


def test_two_possible_targets_name_the_option(capsys):
    train = rows(100).rename(columns={"y": "sold"})
    write(train, train.drop(columns=["sold", "size"]))
    assert main(["init", "input"]) == 2
    assert "--target" in capsys.readouterr().err
    assert inferred("--target", "SOLD")["columns"]["drop"] == ["size"]


def test_an_edited_file_is_kept():
    write(rows(100))
    Path("input/competition.toml").write_text("# mine")
    assert main(["init", "input"]) == 0
    assert [path.read_text() for path in Path("input").glob("competition.*.toml")] == ["# mine"]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("adult", ("", "incomes", "binary", 32_561)),
        ("house-prices", ("Id", "SalePrice", "regression", 1460)),
        ("spaceship-titanic", ("PassengerId", "Transported", "binary", 8693)),
        ("diabetes130", ("encounter_id", "readmitted", "multiclass", 101_766)),
    ],
)
def test_real_competitions_load_as_they_are(real_data, name, expected):
    found = inferred(folder=real_data / name)
    dataset = load_dataset(load(Options(competition=Path("found.toml"))))
    assert (found["id"], found["target"], found["task"], len(dataset.y)) == expected


@pytest.mark.parametrize("form", ["{}-", "({})", "${}", "{}%"])
def test_decorated_numbers_never_become_levels(form, capsys):
    train = rows(100)
    write(train.assign(size=[form.format(-x) if x < 0 else x for x in train["size"]]))
    assert main(["init", "input"]) == 2
    assert repr(form.format(-train["size"][train["size"] < 0].iloc[0])) in capsys.readouterr().err


def test_an_accent_is_one_level_however_it_is_encoded():
    write(rows(100).assign(colour=["caf\u00e9", "cafe\u0301", "tea", "tea"] * 25))
    inferred()
    schema = load_dataset(load(Options(competition=Path("found.toml")))).table.schema
    assert schema.counts["colour"] == [50, 50]
