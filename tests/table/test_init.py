import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from swapstack.config.load import Options, load
from swapstack.errors import InputError
from swapstack.guess.init import init
from swapstack.runs.prepare import read_inputs, settings


def test_each_kind_of_column_gets_its_treatment(made):
    random, n = made.random, 600
    words = ["very good", "bad", "fine value", "slow delivery", "cheap"]
    sold = pd.Timestamp("2021-03-13") + pd.to_timedelta(np.arange(n) % 300, "D")
    found = made.write(
        rooms=random.integers(1, 6, n),
        store_id=random.integers(100, 120, n),
        sold=sold.strftime("%d/%m/%Y"),
        cabin=[f"{'AB'[i % 2]}/{i % 390}/P" for i in range(n)],
        review=[" ".join(random.choice(words, 4)) for _ in range(n)],
        token=[f"x{i}" for i in range(n)],
        row=3 * np.arange(n),
        children=random.choice(["0", "1", "2", "3+"], n),
        age=random.choice([-999, *range(18, 80)], n),
    ).init()
    assert [found[key] for key in ("id", "target", "task", "missing")] == [
        "id",
        "y",
        "binary",
        ["-999"],
    ]
    assert found["columns"] == {
        "numeric": ["a", "age"],
        "ordinal": ["rooms"],
        "categorical": ["colour"],
        "code": ["store_id", "children"],
        "date": ["sold"],
        "parts": ["cabin"],
        "text": ["review"],
        "drop": ["token", "row"],
    }
    cells = made.cells(made.load().table)
    assert cells.loc[0, ["sold.month", "sold.day", "sold.weekday"]].tolist() == [3, 13, 5]
    assert cells["sold.week"][:7].tolist() == [11] * 6 + [12]
    assert cells["cabin.2"].tolist() == [i % 390 for i in range(n)]
    assert cells["review.has_bad"].tolist() == made.rows["review"].str.contains("bad").tolist()
    assert cells["age"].isna().equals(made.rows["age"] == -999)

    frames = {"train": made.rows[:400], "test": made.rows[400:].drop(columns="y")}
    config = read_inputs(settings(Options(), frames), frames)[0].model_dump()
    for key in ("id", "target", "task", "metric", "missing", "columns"):
        assert config[key] == found[key]


@pytest.mark.parametrize(
    ("y", "shown", "expected"),
    [
        ([0, 1], {"y": 0.5}, ("binary", "auc")),
        ([0, 1], {"y": [0, 1] * 100}, ("binary", "accuracy")),
        ([True, False], {"y": False}, ("binary", "accuracy")),
        ([1, 2, 3, 4], {"y": 1}, ("multiclass", "accuracy")),
        ([1, 2, 3, 4], {"y": 2.5}, ("regression", "rmse")),
        ([1, 2, 3, 4], {f"Class_{k}": 0.25 for k in range(1, 5)}, ("multiclass", "logloss")),
        (list("pqrs"), {"y": "p q r"}, ("multiclass", "map@3")),
        (list(range(30)), {"y": "0 1 2 3 4"}, ("multiclass", "map@5")),
        (list(range(100)), {"y": 0}, ("regression", "rmse")),
    ],
)
def test_the_sample_shows_the_task_and_the_metric(made, y, shown, expected):
    found = made.write(shown, y=y * (600 // len(y))).init()
    assert (found["task"], found["metric"]) == expected


def test_a_doubtful_task_is_marked(made, capsys):
    made.write({"y": 0}, y=np.arange(600) % 30).init()
    assert '"regression"  # a guess, from 30 distinct values: --metric' in capsys.readouterr().out
    assert made.init(metric="accuracy")["task"] == "multiclass"


@pytest.mark.parametrize(
    ("no", "yes", "header"),
    [
        ("legit", "fraud", "is_fraud"),
        ("No", "Yes", "y"),
        ("Not churned", "Churned", "y"),
        ("-1", "1", "y"),
    ],
)
def test_the_positive_class_comes_from_the_header_or_an_evident_pair(made, no, yes, header):
    truth = made.rows["y"]
    assert made.write({header: 0.5}, y=np.where(truth, yes, no)).init()["positive"] == yes
    assert made.load().y[:, 0].tolist() == truth[:400].tolist()


def test_an_unclear_positive_class_is_asked_for_only_where_it_matters(made):
    made.write(y=np.where(made.rows["y"], "cat", "dog"))
    assert made.load().task.targets[0].classes == ["cat", "dog"]
    with pytest.raises(InputError, match="--positive"):
        made.init()
    assert "positive" not in made.init(metric="accuracy")
    made.init(metric="auc", positive="cat")
    assert made.load().task.targets[0].classes == ["dog", "cat"]


@pytest.mark.parametrize(
    ("column", "message", "cure"),
    [
        (["01/02/2024", "03/04/2024"] * 300, "day first or month first", "date_format=%d/%m/%Y"),
        (["unknown", *range(599)], "row 1 has 'unknown'", "missing=['unknown']"),
        (["oops", 1, 2, *[1, 2, 3] * 199], "row 1 has 'oops'", "columns.categorical=['x']"),
        *(
            ([form.format(i) for i in range(600)], "with a unit", "columns.drop=['x']")
            for form in ("${}.50", "{}km", "{} km/h", "{}%", "{}-", "({})")
        ),
    ],
)
def test_what_it_cannot_tell_it_asks(made, column, message, cure):
    with pytest.raises(InputError, match=message):
        made.write(x=column).init()
    assert made.init(cure)["target"] == "y"


def test_a_marker_in_one_column_deletes_nothing_in_another(made):
    choice = made.random.choice
    found = made.write(
        age=choice([-1, *range(18, 80)], 600),
        move=choice([-1, 0, 1], 600),
        change=choice([-1, 0, 1, 2, 3, np.nan], 600),
        months=choice([-9, -8, -7, *range(40)], 600),
    ).init()
    assert found["missing"] == {"age": ["-1"]}
    cells, names = made.cells(made.load().table), ["move", "change", "months"]
    np.testing.assert_array_equal(cells[names], made.rows[names])
    assert cells["age"].isna().equals(made.rows["age"] == -1)


def test_an_unnamed_id_takes_the_samples_name(made):
    made.write({"y": 0.5}, test=lambda rows: rows[::-1])
    for path in (Path("input/train.csv"), Path("input/test.csv")):
        path.write_text(path.read_text().removeprefix("id"))
    assert made.init()["id"] == "id"
    assert made.load().test_ids[0] == "599"


def test_a_sample_of_ids_alone_is_refused(made):
    with pytest.raises(InputError, match="only the column 'id'"):
        made.write({}).init()


def test_several_targets_come_from_the_sample_or_the_option(made):
    made.write(
        test=lambda rows: rows.drop(columns=["p", "q"]), p=made.rows["y"], q=1 - made.rows["y"]
    )
    assert made.init(targets=["P", "q"])["columns"]["drop"] == ["y"]
    np.testing.assert_array_equal(made.load().y, made.rows[["p", "q"]][:400])
    made.write({"p": 0.5, "q": 0.5}, test=lambda rows: rows.drop(columns=["p", "q"]))
    assert made.init()["target"] == ["p", "q"]


def test_two_possible_targets_name_the_option(made):
    made.write(test=lambda rows: rows.drop(columns="a"))
    path = Path("input/train.csv")
    path.write_text(path.read_text().replace(",y\n", ",sold\n", 1))
    with pytest.raises(InputError, match=r"lacks a, sold\. Name the target with --target"):
        made.init()


def test_a_second_init_keeps_edits_and_renews_its_own_findings(made):
    made.write(x=made.random.integers(5, size=600)).init()
    path = Path("input/competition.toml")
    path.write_text("seed = 7\n" + path.read_text().replace("ordinal = [", "drop = ["))
    found = made.init(metric="rmse")
    assert (found["seed"], found["columns"]["drop"], found["task"]) == (7, ["x"], "regression")
    assert made.init() == found


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("adult", ("", "incomes", "binary", "stratified")),
        ("house-prices", ("Id", "SalePrice", "regression", "stratified")),
        ("spaceship-titanic", ("PassengerId", "Transported", "binary", "group")),
        ("diabetes130", ("encounter_id", "readmitted", "multiclass", "group")),
        ("arena/concrete", ("id", "target", "regression", "stratified")),
        ("arena/heloc", ("id", "target", "binary", "stratified")),
    ],
)
def test_real_competitions_load_as_they_are(real_data, name, expected):
    init(real_data / name, competition=Path("found.toml"), settings=["join=[]"])
    found = tomllib.loads(Path("found.toml").read_text())
    assert (found["id"], found["target"], found["task"], found["folds"]["kind"]) == expected


@pytest.mark.parametrize(("name", "is_id"), [("customer_id", True), ("visit_nbr", False)])
def test_unique_numbers_in_no_order_are_the_id_only_if_called_so(made, name, is_id):
    made.rows = made.rows.assign(id=made.random.permutation(900)[:600]).rename(columns={"id": name})
    found = made.write().init()
    assert (found["id"] == name, name in found["columns"]["numeric"]) == (is_id, not is_id)


@pytest.mark.parametrize(
    ("later", "expected"),
    [
        (["folds.count=3"], {"kind": "time", "by": "a", "gap": 2, "series": ["s"], "count": 3}),
        (["folds.by=a"], {"kind": "time", "by": "a", "gap": 2, "series": ["s"], "count": 4}),
        (["folds.by=b"], {"kind": "time", "by": "b", "count": 4}),
        (["folds.gap=1", "folds.by=b"], {"kind": "time", "by": "b", "gap": 1, "count": 4}),
        (["folds.kind=group"], {"kind": "group", "by": "a", "count": 4}),
        (["folds.kind=plain"], {"kind": "plain", "count": 4}),
    ],
)
def test_other_folds_drop_what_an_earlier_layer_set_for_its_own(later, expected):
    earlier = {"folds": {"kind": "time", "by": "a", "gap": 2, "series": ["s"], "count": 4}}
    assert load(Options(set=later), earlier).folds.model_dump(exclude_unset=True) == expected
