from pathlib import Path

import pandas as pd
import pytest

from swapstack.config.settings import Config
from swapstack.study.mimic import TABLES, cohort, main
from swapstack.study.samples import from_series

pytest.importorskip("duckdb")
DEMO = Path(__file__).parents[3] / "shared/data/mimic-iv-demo"
MAP, CUFF_MAP, SBP, FIO2, LACTATE = 220052, 220181, 220050, 223835, 225668
EYES, SPEECH, MOVEMENT = 220739, 223900, 223901
FOLEY, SALINE, NOREPINEPHRINE, VASOPRESSIN, PHENYLEPHRINE = 226559, 225158, 221906, 222315, 221749


def at(hours):
    return pd.Timestamp("2150-01-01 22:30") + pd.Timedelta(minutes=round(60 * hours))


@pytest.fixture
def folder(tmp_path):
    """Stays 1 and 4 have seven low pressures. Stay 2's seventh is late, and stay 3's is 66."""
    chart = [(stay, at(hour), MAP, 60) for stay in (1, 2, 3, 4) for hour in range(6)]
    chart += [(1, at(47.9), CUFF_MAP, 65), (2, at(48), MAP, 60), (3, at(7), MAP, 66)]
    chart += [(3, at(8), MAP, 0), (4, at(-0.5), MAP, 50)]
    chart += [(1, at(0.5), CUFF_MAP, 70), (1, at(0), SBP, 300), (1, at(1), SBP, 100)]
    chart += [(1, at(2), LACTATE, 2), (1, at(2.5), LACTATE, 3)]
    chart += [(1, at(1), FIO2, 0.3), (1, at(2), FIO2, 100), (1, at(3), FIO2, 21)]
    chart += [(1, at(3), EYES, 4), (1, at(3), SPEECH, 3), (1, at(3), MOVEMENT, 6)]
    chart += [(1, at(4), EYES, 4), (1, at(4), SPEECH, 3)]
    rows = {
        "hosp/admissions": [(1, at(30), 1), (2, at(99), 0), (3, at(99), 0), (4, at(99), 1)],
        "icu/icustays": [(10 + stay, stay, stay, at(0), stay + 0.5) for stay in (1, 2, 3, 4)],
        "icu/chartevents": chart,
        "icu/outputevents": [
            (1, at(1), FOLEY, 30),
            (1, at(1.5), FOLEY, 40),
            (1, at(2), FOLEY, 2e3),
        ],
        "icu/inputevents": [
            (1, at(1), at(1 + 1 / 60), SALINE, 500, None, None, 80),
            (1, at(2), at(3), SALINE, 1000, 1000, "mL/hour", 80),  # a drip is no bolus
            (1, at(0.75), at(2.5), NOREPINEPHRINE, 1, 0.4, "mcg/kg/min", 80),  # 6, 24 and 12
            (1, at(4), at(5), VASOPRESSIN, 1, 2.4, "units/hour", 80),  # 12
            (1, at(10), at(11), PHENYLEPHRINE, 1, 16, "mcg/min", 80),  # 5.4
        ],
    }
    for table, columns in TABLES.items():
        (tmp_path / table).parent.mkdir(exist_ok=True)
        frame = pd.DataFrame(rows[table], columns=columns.split(", "))
        frame.assign(note='a "b", c').to_csv(tmp_path / f"{table}.csv.gz", index=False)
    return tmp_path


def test_known_answers(folder):
    series, outcomes = cohort(folder)
    assert outcomes.to_dict("list") == {
        "stay_id": [1, 4],
        "subject_id": [11, 14],
        "survival": [0, 0],
        "survival_48h": [0, 1],
        "length_of_stay": [1.5, 4.5],
    }
    hours = series.set_index(["stay_id", "hour"])
    assert hours.loc[(4, 0), "MAP"] == 50
    found = {name: column.dropna().to_dict() for name, column in hours.loc[1].items()}
    assert found == {
        "MAP": dict.fromkeys(range(6), 60) | {47: 65},
        "SBP": {1: 100},
        "urine": {1: 70, 2: 1000},
        "lactate": {2: 2.5},
        "GCS": {3: 13},
        "FiO2": {1: 2, 2: 9, 3: 1},
        "bolus": {1: 1},
        "vasopressor": {0: 0, 1: 2, 2: 1, 4: 1, 10: 0},
    } | {name: {} for name in ("DBP", "pO2", "creatinine", "ALT", "AST")}


@pytest.mark.parametrize("content", [None, b"not gzip"])
def test_an_absent_or_broken_file_is_named(folder, capsys, content):
    path = folder / "icu/chartevents.csv.gz"
    path.write_bytes(content) if content else path.unlink()
    assert main([str(folder), "--output", str(folder / "out")]) == 2
    assert "chartevents.csv.gz" in capsys.readouterr().err


@pytest.mark.skipif(not DEMO.is_dir(), reason="needs the MIMIC-IV demo")
def test_the_demo_gives_a_cohort_that_the_study_reads(tmp_path):
    assert main([str(DEMO), "--output", str(tmp_path)]) == 0
    samples = from_series(
        [tmp_path / "series.csv"], tmp_path / "outcomes.csv", ["survival"], Config()
    )
    assert samples.cells.shape == (62, 13, 48)
    ordinal = {name for name, kind in samples.kinds.items() if kind == "ordinal"}
    assert ordinal == {"GCS", "FiO2", "bolus", "vasopressor"}
