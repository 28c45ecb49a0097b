"""Each fault exits 2 before any training, names its cause, and writes nothing."""

from pathlib import Path

import pandas as pd
import pytest
from tables import competition, rows, run, write

from swapstack.cli import main


@pytest.fixture
def refused(capsys):
    def check(message, *options):
        assert run(*options) == 2
        assert message in capsys.readouterr().err
        assert not Path("run").exists()

    return check


def cell(frame, column, value):
    frame = frame.astype({column: object})
    frame.loc[4, column] = value
    return frame


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("train", lambda f: f.drop(columns="y"), "train.csv has no column 'y'"),
        ("train", lambda f: f.drop(columns="size"), "train.csv has no column 'size'"),
        ("test", lambda f: f.drop(columns="shop"), "test.csv has no column 'shop'"),
        ("train", lambda f: cell(f, "id", "00001"), "repeats the id '00001' in row 5"),
        ("test", lambda f: cell(f, "id", None), "no id in row 5"),
        ("train", lambda f: f.assign(y="No"), "single class"),
        ("train", lambda f: cell(f, "y", "Maybe"), "3 classes (Maybe, No, Yes)"),
        ("train", lambda f: cell(f, "size", "big"), "row 5 has 'big'"),
        ("test", lambda f: cell(f, "rooms", "two"), "test.csv holds numbers, but row 5 has 'two'"),
        ("train", lambda f: f[:9], "has 9 rows"),
        ("sample", lambda f: f[1:], "has 99 rows, and the test file has 100"),
        ("sample", lambda f: cell(f, "id", "x"), "lists the id 'x'"),
        ("sample", lambda f: f.assign(z=1), "asks for ['y', 'z']"),
    ],
)
def test_bad_files(refused, name, damage, message):
    train, test = competition()
    frames = {"train": train, "test": test, "sample": test[["id"]].assign(y=0.5)}
    write(**frames | {name: damage(frames[name])})
    refused(message)


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("dae.epoch=3", "Did you mean 'dae.epochs'?"),
        ("dae.loss=huber", "'mse', 'mse_bce' or 'manners'"),
        ("dae.swap_rate=1.5", "dae.swap_rate = 1.5"),
        ("dae.variants=[{los='mse'}]", "los"),
        ("dae.column_swap_rates.sise=0.5", "Did you mean 'size'?"),
        ("metric=rmse", "binary"),
        ("learners=['lightgmb']", "Did you mean 'lightgbm'?"),
        ("folds.kind=group", "folds.by"),
        ("folds.file=absent.csv", "absent.csv"),
        ("features=absent.py", "absent.py"),
        ("learners=['dae']", "feature stage"),
        ("lightgbm.max_dept=3", "Did you mean 'lightgbm.max_depth'?"),
        ("lightgbm.max_depth=deep", "LightGBM refuses"),
        ("lightgmb.leaves=3", "Did you mean 'lightgbm'?"),
        ("learners=[lightgbm]", "need quotes"),
        ("sede=3", "Did you mean 'seed'?"),
        ("target_encode=['sise']", "Did you mean 'size'?"),
        ("device=cuda:99", "no working device 'cuda:99'"),
        ("dae.hidden=[1000000, 1000000]", "The largest learner is dae"),
        ("memory_gb=0.0001", "GB of memory"),
        ("memory_gb=0.00001", "only to read the files"),
        ("seed", "KEY=VALUE"),
    ],
)
def test_bad_settings(refused, setting, message):
    competition()
    refused(message, "--set", setting)


def test_absent_files_say_how_to_get_them(refused):
    refused("swapstack download")


def test_the_demo_does_not_stand_in_for_files(refused):
    refused("either --demo or --input", "--demo", "--input", "input")


def test_a_demo_too_large_for_memory_is_not_begun(refused):
    refused("Lower demo_train_rows", "--demo", "--set", "demo_train_rows=10_000_000_000")


def test_a_folds_file_must_cover_every_row(refused):
    train, _ = competition()
    pd.DataFrame({"id": train["id"], "fold": train["rooms"]})[1:].to_csv("folds.csv", index=False)
    refused("lacks 1 ids, such as '00000'", "--folds", "folds.csv")


def test_blending_needs_a_trained_learner(capsys):
    competition()
    assert main(["blend"]) == 2
    assert "runs/standard holds no trained learner" in capsys.readouterr().err
    assert not Path("runs").exists()


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("kind='sklearn.linear_model:Ridge', alpah=1", "Did you mean 'mine.alpha'?"),
        ("kind='sklearn.linear_model:Ridge', alpha=-1", "alpha"),
        ("kind='sklearn.linear_model:Rigde'", "Cannot load"),
        ("kind='absent.py:Model'", "absent.py"),
        ("kind='json:JSONDecoder'", "no class"),
    ],
)
def test_bad_learners(refused, table, message):
    competition()
    refused(message, "--set", "learners=['mine']", "--set", f"mine={{{table}}}")


@pytest.mark.parametrize(
    "places",
    [
        ["--output", "input"],
        ["--submission", "input/test.csv"],
        ["--submission", "input/../input/train.csv"],
        ["--submission", "input/competition.toml"],
        ["--submission", "run/oof.csv"],
        ["--output", "notes"],
    ],
)
def test_nothing_is_written_over_that_the_run_did_not_make(refused, places):
    competition()
    Path("notes").mkdir()
    Path("notes/report.html").write_text("mine")
    before = {path: path.read_bytes() for path in Path().glob("*/*")}
    refused("Choose another --output", *places)
    assert before == {path: path.read_bytes() for path in Path().glob("*/*")}


def test_other_files_under_porto_seguros_settings_are_told_of_init(capsys):
    write(rows(100).rename(columns={"id": "key"}), rows(20).drop(columns=["id", "y"]))
    assert main(["run", "--preset", "quick"]) == 2
    assert "The settings are Porto Seguro's" in capsys.readouterr().err


def test_init_names_the_command_that_finds_its_file(capsys):
    write(rows(100))
    Path("input").rename("my data")
    assert main(["init", "my data"]) == 0
    assert "`swapstack run --input 'my data'`" in capsys.readouterr().out
