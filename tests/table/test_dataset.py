"""Labels, weights, bad files, the comparison of train with test, and the user's features."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from swapstack.errors import InputError
from swapstack.table.reader import Reader

REGRESSION = ("task=regression", "metric=rmse")


def cell(frame, column, value):
    frame = frame.astype({column: object})
    frame.loc[frame.index[4], column] = value
    return frame


def stored(data):
    data.reader.save(Path("run"))
    return Reader.load(Path("run"))


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("train", lambda f: f.drop(columns="y"), "train.csv has no column 'y'"),
        ("train", lambda f: f.drop(columns="a"), "train.csv has no column 'a'"),
        ("test", lambda f: f.drop(columns="a"), "test.csv has no column 'a'"),
        ("train", lambda f: cell(f, "id", 1), "repeats the id '1' in row 5"),
        ("test", lambda f: cell(f, "id", None), "no id in row 5"),
        ("train", lambda f: f.assign(y=0), "single class"),
        ("train", lambda f: cell(f, "y", 2), r"3 classes \(0, 1, 2\)"),
        ("train", lambda f: cell(f, "a", "big"), "row 5 has 'big'"),
        ("test", lambda f: cell(f, "a", "two"), "test.csv holds numbers, but row 5 has 'two'"),
        ("train", lambda f: f[:19], "has 19 rows"),
    ],
)
def test_bad_files(made, name, damage, message):
    made.write().init()
    damage(pd.read_csv(f"input/{name}.csv")).to_csv(f"input/{name}.csv", index=False)
    with pytest.raises(InputError, match=message):
        made.load()


def test_twenty_rows_are_enough(made):
    folds = made.load(frames={"train": made.rows[:20]}).folds
    assert np.bincount(folds.fold).tolist() == [4] * 5
    assert set(folds.inner(folds.train_rows(0), 0)) == set(range(10))


def test_rows_without_a_label_are_left_out_and_counted(made, capsys):
    data = made.write(y=["", "NA", "Yes", *["no", "yes", "no"] * 199]).load()
    assert data.task.targets[0].classes == ["no", "yes"]
    assert (data.train_ids[0], data.y[:3, 0].tolist(), len(data.table)) == ("2", [1, 0, 1], 598)
    assert made.cells(data.table)["a"][0] == np.float32(made.rows["a"][2])
    assert data.labelled.tolist() == [False] * 2 + [True] * 398
    assert "want of a label: 2" in capsys.readouterr().err


def test_none_can_be_a_class(made):
    data = made.write(y=["None", "mild", "severe"] * 200).load("task=multiclass")
    assert data.task.targets[0].classes == ["mild", "None", "severe"]


def test_a_sentinel_in_the_target_stops_until_it_is_declared(made):
    made.write(y=made.rows["a"].where(np.arange(600) >= 40, -999))
    with pytest.raises(InputError, match="-999 in 40 rows"):
        made.load(*REGRESSION)
    assert len(made.load(*REGRESSION, 'missing={"y"=[-999]}').y) == 360
    assert len(made.load(*REGRESSION, 'missing={"y"=[]}').y) == 400


def test_weights_are_no_feature_and_extra_rows_get_the_mean(made):
    made.write(w=[1, 3] * 300)
    data = made.load("weight=w", frames={"extra": [made.rows[300:400].drop(columns="w")]})
    assert data.weight.tolist() == [1, 3] * 200 + [2] * 100
    assert data.table.schema.names == ["a", "colour"]
    with pytest.raises(InputError, match="no usable weight in row 2"):
        made.write(w=[1, -3] * 300).load("weight=w")


@pytest.mark.parametrize(
    ("name", "change", "fault"),
    [
        ("a", lambda x: x * np.nan, "is empty"),
        ("a", lambda x: x * 1000, "is on another scale"),
        ("a", lambda x: x / 100, "is on another scale"),
        ("a", lambda x: x + 273.15, "is on another scale"),
        ("a", lambda x: x * 0, "has a single value"),
        ("height", lambda x: (x * 2.54).round(), "is on another scale"),
        ("flag", lambda x: x.str[0], "has other levels"),
    ],
)
def test_a_column_unlike_itself_stops_init_run_and_predict(made, name, change, fault):
    a = made.rows["a"]
    made.write(flag=np.where(a > 0, "Yes", "No"), height=(68 + 3 * a).round())
    reader = stored(made.load())
    made.write(test=lambda rows: rows.assign(**{name: change(rows[name])}))
    for step in (made.init, made.load, lambda: reader.read("input/test.csv")):
        with pytest.raises(InputError, match=f"Column '{name}' of .*test.csv {fault}"):
            step()
    drift = made.load(f"allow_drift=['{name}']").drift
    assert drift["column"][0] == name and drift["drift"][0] > 0.5 > drift["drift"][1]
    assert len(reader.read("input/test.csv", allow_drift=[name])[0]) == 200


def test_a_flag_recoded_as_one_and_two_stops(made):
    made.write(flag=made.rows["y"], test=lambda rows: rows.assign(flag=rows["flag"] + 1))
    with pytest.raises(InputError, match=r"'flag' .* other values than 0 and 1"):
        made.load()


def test_ordinary_drift_and_a_broken_column_of_noise_do_not_stop(made, capsys):
    def later(rows):
        grade = rows["grade"].where(np.arange(200) % 3 > 0, "new")
        return rows.assign(a=1.5 * rows["a"] + 1, grade=grade, noise=np.nan)

    grade = np.where(made.rows["y"], "good", "bad")
    made.write(test=later, grade=grade, noise=made.random.random(600))
    drift = made.load().drift.set_index("column")["drift"]
    assert drift["grade"] == pytest.approx(1 / 3, abs=0.02) and drift["noise"] == pytest.approx(1)
    assert "'noise'" in capsys.readouterr().err


@pytest.mark.parametrize("label", ["Total", "Gesamt"])
def test_a_row_of_totals_is_refused(made, label):
    reader = stored(made.write().load())
    rows = made.rows[400:]
    total = pd.DataFrame({"id": [label], "a": [rows["a"].sum() if label != "Total" else np.nan]})
    with pytest.raises(InputError, match=f"row 201, '{label}'"):
        reader.read(pd.concat([rows, total]))


def test_new_rows_are_read_by_the_stored_decisions(made):
    made.write(
        a=[f"{x:.2f}".replace(".", ",") for x in made.rows["a"]],
        t=["25/04/2024", "01/02/2024"] * 300,
    )
    Path("new.csv").write_text("ID;a;colour;t\n007;1.319;RED;03/05/2024\n")
    ids, table = stored(made.load()).read("new.csv")
    assert [*ids, *made.cells(table).loc[0, ["a", "colour", "t.month"]]] == ["007", 1319, "red", 5]


FEATURES = """
from beside import share

def add_features(frame):
    assert "y" not in frame and len(frame) >= 600
    return frame.drop(columns="colour").assign(
        share=share(frame["colour"]),
        place=frame.groupby("colour").cumcount(),
        off=~frame["on"],
        quarter=frame["day"].dt.quarter,
        key=frame["colour"] + "_" + frame["age"].astype(str),
        age=frame["age"].map(lambda age: "old" if age > 50 else "young"),
        same=1,
    )
"""


def test_add_features_sees_all_rows_with_real_types(made, capsys):
    days = pd.Timestamp("2022-01-01") + pd.to_timedelta(made.random.integers(300, size=600), "D")
    age = made.random.integers(18, 90, 600)
    made.write(on=made.rows["a"] > 0, day=days.strftime("%d/%m/%Y"), age=age).init()
    Path("beside.py").write_text("def share(x):\n    return x.map(x.value_counts()) / len(x)\n")
    Path("mine.py").write_text(FEATURES)
    data = made.load("features=mine.py", "folds.kind=group", "folds.by=key")
    cells, rows = made.cells(data.table), made.rows
    np.testing.assert_allclose(
        cells["share"], rows["colour"].map(rows["colour"].value_counts()) / 600
    )
    assert cells["off"].tolist() == (~rows["on"]).tolist()
    assert cells["quarter"].tolist() == days.quarter.tolist()
    assert cells["key"].tolist() == [f"{c}_{a}" for c, a in zip(rows["colour"], age, strict=True)]
    assert pd.Series(data.folds.fold).groupby(cells["key"]).nunique().max() == 1
    said = capsys.readouterr().err
    for line in ("changes 'age': categorical", "'same': drop (constant)", "removes 'colour'"):
        assert line in said

    reader, file = stored(data), made.config.features
    assert made.cells(reader.read("input/test.csv", file)[1]).equals(made.cells(data.table[400:]))
    some = pd.read_csv("input/test.csv")[:-4:-1]
    assert made.cells(reader.read(some, file)[1]).equals(made.cells(data.table[:-4:-1]))
    assert made.cells(reader.read(some.assign(id=[1000, 1001, 1002]), file)[1])["place"].min() > 150


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("frame[1:]", "the same rows"),
        ("frame.sort_values('a', ignore_index=True)", "in their order"),
        ("frame['nope']", r"mine.py, line 2: return frame\['nope'\]"),
    ],
)
def test_faulty_feature_code_is_refused(made, body, message):
    Path("mine.py").write_text(f"def add_features(frame):\n    return {body}\n")
    with pytest.raises(InputError, match=message):
        made.write().load("features=mine.py")


def test_a_level_named_like_a_total_is_a_level(made):
    made.rows = made.rows.drop(columns="id")[["colour", "a", "y"]]
    made.write(colour=["Good", "Poor", "Average"] * 200).init()
    table = stored(made.load()).read(made.rows[:3])[1]
    assert made.cells(table)["colour"].tolist() == ["Good", "Poor", "Average"]


def test_add_features_gets_numeric_ids_and_may_make_the_weight(made):
    Path("mine.py").write_text(
        "def mine(frame):\n"
        "    return frame.assign(odd=frame['id'].map({i: i % 2 for i in range(600)}), "
        "w=1 + frame['id'] // 200)\n"
    )
    data = made.write().load("features=mine.py:mine", "weight=w")
    assert made.cells(data.table)["odd"].tolist() == [0, 1] * 300
    assert data.weight.tolist() == [1] * 200 + [2] * 200
    assert "w" not in data.table.schema.names
    again = stored(data).read("input/test.csv", made.config.features)[1]
    assert made.cells(again).equals(made.cells(data.table[400:]))
    with pytest.raises(InputError, match="no column 'v'"):
        made.load("features=mine.py:mine", "weight=v")


def test_a_class_without_weight_is_named(made):
    with pytest.raises(InputError, match="weight 0 to every training row whose 'y' is '1'"):
        made.write(w=1 - made.rows["y"]).load("weight=w")


@pytest.mark.parametrize("step", ["pyarrow.csv.read_csv", "swapstack.table.values.count_levels"])
def test_running_out_of_memory_is_a_message(made, monkeypatch, step):
    def fail(*arguments):
        raise MemoryError

    made.write()
    monkeypatch.setattr(step, fail)
    for start in (made.load, made.init):
        with pytest.raises(InputError, match="Memory ran out while reading"):
            start()


@pytest.mark.parametrize("features", ["", "mine.py"])
@pytest.mark.parametrize("cell", ["NA", "None", "-", "007", "1,2"])
def test_a_batch_is_read_as_the_run_read_it_whatever_it_holds(made, features, cell):
    Path("mine.py").write_text("def add_features(f):\n    return f.assign(copy=f['kind'])\n")
    kind = np.where(made.rows["y"], cell, made.random.choice(["paved", "gravel", "mud"], 600))
    made.rows.insert(2, "", np.arange(600) % 7)  # in one row, it looks like a saved index
    data = made.write(kind=kind).load(f"features={features}")
    header, *lines = Path("input/test.csv").read_text().splitlines()
    reader, own = stored(data), np.flatnonzero(kind[400:] == cell)
    for rows in (own, own[:1]):
        Path("new.csv").write_text("\n".join([header, *(lines[row] for row in rows)]))
        table = reader.read("new.csv", made.config.features)[1]
        assert made.cells(table).equals(made.cells(data.table[400 + rows]))


def test_the_test_file_is_read_as_the_training_file_is(made):
    made.write(alley=["NA", "paved"] * 200 + ["NA"] * 200, zone=["NA", "1"] * 299 + ["NA", "X"])
    cells = made.cells(made.load("columns.categorical=['zone']").table)
    assert cells["alley"].tolist() == made.rows["alley"].tolist()
    assert cells["zone"].isna().equals(made.rows["zone"] == "NA")
