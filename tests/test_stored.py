"""What a release has stored must open in every later one. Never regenerate these folders."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import swapstack
from swapstack.cli import main
from swapstack.config.load import Options, load
from swapstack.errors import InputError
from swapstack.kinds import resolved
from swapstack.runs import format1
from swapstack.runs.summary import read_summary

STORED = Path(__file__).parent / "stored"
MULTICLASS = STORED / "format-1-multiclass"


def table(path):
    return pd.read_csv(path, dtype={"id": str})


def assert_as_stored(found, run):
    expected = table(run / "submission.csv")
    pd.testing.assert_frame_equal(found, expected, rtol=0, atol=1e-5, check_dtype=False)


@pytest.mark.parametrize("run", sorted(STORED.iterdir()), ids=lambda folder: folder.name)
def test_a_stored_run_opens_and_predicts_as_it_did(run):
    assert main(["predict", str(run / "rows.csv"), f"--output={run}", "--submission=new.csv"]) == 0
    assert_as_stored(table("new.csv"), run)
    for settings in run.glob("*.toml"):
        assert resolved(load(Options(competition=settings))).metric == read_summary(run).metric


@pytest.mark.parametrize("run", [STORED / "format-1", MULTICLASS], ids=lambda folder: folder.name)
def test_format_1_reads_a_frame_as_it_reads_a_file(run):
    rows = pd.read_csv(run / "rows.csv", dtype={"id": str}, keep_default_na=False, na_values="")
    assert_as_stored(format1.predict(run, rows[rows.columns[::-1]], {}), run)


def test_format_1_takes_a_decimal_comma_only_in_text():
    run, comma = STORED / "format-1", {"decimal": ","}
    rows = table(run / "rows.csv")
    rows.to_csv("rows.csv", index=False, sep=";", decimal=",")
    rows.to_parquet("rows.parquet")
    for source in (rows, Path("rows.csv"), Path("rows.parquet")):
        assert_as_stored(format1.predict(run, source, comma), run)


def test_format_1_learners_add_up_to_the_blend():
    ids, predictions = format1.learner_predictions(MULTICLASS, MULTICLASS / "rows.csv")
    weights = read_summary(MULTICLASS).weights
    expected = table(MULTICLASS / "submission.csv").set_index("id")
    assert list(ids) == list(expected.index)
    blend = sum(weight * predictions[name] for name, weight in weights.items())
    np.testing.assert_allclose(blend, expected, atol=1e-5)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda rows: rows.drop(columns="cabin"), "no column 'cabin'"),
        (lambda rows: rows.assign(sold="soon"), "'sold'.*'soon'"),
        (lambda rows: rows.assign(flag="maybe"), "'flag'.*'maybe'"),
        (lambda rows: rows.assign(id="7"), "repeats the id"),
        (lambda rows: rows.drop(columns="price"), "add_features.*price"),
    ],
)
def test_format_1_refuses_bad_rows(change, reason):
    change(table(MULTICLASS / "rows.csv")).to_csv("rows.csv", index=False)
    with pytest.raises(InputError, match=reason):
        format1.predict(MULTICLASS, Path("rows.csv"), {})


def test_format_1_names_a_lost_model():
    run = Path(shutil.copytree(MULTICLASS, "run"))
    (lost := next(run.glob("models/dae-*"))).unlink()
    with pytest.raises(InputError, match=lost.name):
        format1.predict(run, run / "rows.csv", {})


def test_format_1_is_listed_compared_and_blended(capsys):
    for name in ("old", "same"):
        settings = shutil.copytree(MULTICLASS, Path("runs", name)) / "config.toml"
        settings.write_text(settings.read_text().replace('input = "."', 'input = "data"'))
    assert main(["blend", "runs/old", "--output", "runs/new"]) == 0
    assert main(["blend", "--output", "runs/same"]) == 0
    assert main(["compare", "runs/new", "runs/old"]) == main(["runs"]) == 0
    assert "folds differ" not in capsys.readouterr().out
    assert not read_summary(Path("runs/old")).higher_is_better
    for run in (Path("runs/new"), Path("runs/same")):
        assert table(run / "submission.csv").id.equals(table(MULTICLASS / "submission.csv").id)
        command = ["predict", str(MULTICLASS / "rows.csv"), f"--output={run}"]
        assert main([*command, "--submission=new.csv"]) == 0
        before = table(MULTICLASS / "submission.csv")  # by weights that were fitted otherwise
        pd.testing.assert_frame_equal(table("new.csv"), before, atol=0.01)


def test_format_2_gives_the_autoencoders_features():
    run = STORED / "format-2"
    features = swapstack.load(run).features("dae", run / "rows.csv")
    assert len(features) == len(table(run / "rows.csv"))
    assert np.isfinite(features.to_numpy()).all()
    assert len(features.drop_duplicates()) > 1
