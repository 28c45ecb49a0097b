from pathlib import Path

import numpy as np
import pytest

from swapstack.config.settings import Config
from swapstack.errors import InputError
from swapstack.study.samples import from_series

PHYSIONET = Path(__file__).parents[3] / "shared/data/physionet2012"


def test_a_long_table_becomes_samples_by_variables_by_steps(samples, tables):
    series, outcomes = tables
    assert samples.kinds == {
        "pulse": "continuous",
        "rare": "continuous",
        "score": "ordinal",
        "tube": "ordinal",
        "ward": "categorical",
    }
    np.testing.assert_allclose(samples.cells[:, 0].ravel(), series.pulse, rtol=1e-6)
    assert (samples.cells[:, 4] == samples.cells[:, 4, :1]).all()
    assert samples.outcomes["died"].classes == ["0", "1"]
    np.testing.assert_array_equal(samples.outcomes["died"].y, outcomes.died)
    np.testing.assert_allclose(samples.outcomes["days"].y, outcomes.days)


def test_order_files_and_absent_rows_change_nothing(samples, tables, write, tmp_path):
    series, outcomes = tables
    series = series.dropna(subset=series.columns[2:], how="all").sample(frac=1, random_state=0)
    assert len(series) < len(tables[0])
    series[1000:][series.columns[::-1]].to_csv(tmp_path / "more.csv", index=False)
    first, by_id = write(series[:1000], outcomes[::-1])
    again = from_series([first, tmp_path / "more.csv"], by_id, ["died", "days"], Config(), ["ward"])
    np.testing.assert_array_equal(again.cells, samples.cells)
    np.testing.assert_array_equal(again.outcomes["died"].y, samples.outcomes["died"].y)


def test_a_variable_may_be_empty_in_the_first_file(tables, write, tmp_path):
    series = tables[0].assign(pulse=tables[0].pulse[1000:])
    series[1000:].to_csv(tmp_path / "more.csv", index=False)
    first, by_id = write(series[:1000])
    samples = from_series([first, tmp_path / "more.csv"], by_id, ["died"], Config())
    np.testing.assert_allclose(samples.cells[:, 0].ravel(), series.pulse, rtol=1e-6)


def test_naming_the_id_leaves_the_first_other_column_as_the_step(samples, tables, write):
    series, outcomes = write(tables[0][["hour", "stay", "pulse"]])
    again = from_series([series], outcomes, ["died"], Config(id="stay"))
    np.testing.assert_array_equal(again.cells, samples.cells[:, :1])
    with pytest.raises(InputError, match="both name 'stay'"):
        from_series([series], outcomes, ["died"], Config(id="stay"), time="stay")


def test_outcomes_without_a_series_are_left_out(tables, write):
    series, outcomes = write(tables[0][:500])
    assert len(from_series([series], outcomes, ["died"], Config()).cells) == 50


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda s, o: (s.iloc[[*range(len(s)), 3]], o), "repeats stay '0000' at hour 3"),
        (lambda s, o: (s.assign(hour=s.hour / 2), o), "Row 2 of .*series.csv.*whole number"),
        (lambda s, o: (s.assign(hour=s.hour * 3600), o), "coarser steps"),
        (
            lambda s, o: (s.assign(pulse=s.pulse.astype(object).mask(s.index == 7, "high")), o),
            "'pulse'.*row 8",
        ),
        (lambda s, o: (s[["stay", "hour"]], o), "a column for each variable"),
        (lambda s, o: (s[:100], o), "10 ids"),
        (lambda s, o: (s.assign(died=1), o), "'died'.*an input already"),
        (lambda s, o: (s, o[1:]), "outcomes.csv lacks 1 .*'0000'"),
        (lambda s, o: (s, o.drop(columns="stay")), "outcomes.csv has no column 'stay'"),
        (lambda s, o: (s, o.rename(columns={"died": "dies"})), "Did you mean 'dies'"),
        (lambda s, o: (s, o.assign(died=0)), "'died'.*under two values"),
        (lambda s, o: (s, o.assign(died=["yes", *o.died[1:]])), "'died'.*row 1 has 'yes'"),
    ],
)
def test_bad_input_names_its_cause(tables, write, change, message):
    series, outcomes = write(*change(*tables))
    with pytest.raises(InputError, match=message):
        from_series([series], outcomes, ["died"], Config())


def test_an_outcome_cannot_be_an_input(write):
    series, outcomes = write()
    with pytest.raises(InputError, match="an input already"):
        from_series([series], outcomes, ["died"], Config(), static=["died"])


@pytest.mark.skipif(not PHYSIONET.is_dir(), reason="needs the PhysioNet 2012 data")
def test_physionet():
    series, outcomes = [PHYSIONET / "hourly_a.csv.gz"], PHYSIONET / "stays.csv"
    samples = from_series(series, outcomes, ["In-hospital_death"], Config())
    assert samples.cells.shape == (4000, 37, 48)
    assert np.isnan(samples.cells).mean() == pytest.approx(0.8, abs=0.01)
    assert samples.outcomes["In-hospital_death"].y.sum() == 554
