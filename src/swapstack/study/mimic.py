"""The hypotension cohort of the MANNERS experiment, from the compressed files of MIMIC-IV 2.2."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from swapstack import files
from swapstack.errors import InputError, RunError, print_error

TABLES = {
    "hosp/admissions": "hadm_id, dischtime, hospital_expire_flag",
    "icu/icustays": "subject_id, hadm_id, stay_id, intime, los",
    "icu/chartevents": "stay_id, charttime, itemid, valuenum",
    "icu/outputevents": "stay_id, charttime, itemid, value",
    "icu/inputevents": "stay_id, starttime, endtime, itemid, amount, rate, rateuom, patientweight",
}


def cohort(folder: Path) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The long table and the outcomes. The large files stream: only the wanted rows are kept."""
    try:
        import duckdb
    except ImportError:
        raise InputError('This needs DuckDB. In the repository: pip install ".[study]"') from None

    with TemporaryDirectory() as spill, duckdb.connect(config={"temp_directory": spill}) as db:
        try:
            for table, columns in TABLES.items():
                paths = [folder / f"{table}.csv{suffix}" for suffix in (".gz", "")]
                path = next(filter(Path.is_file, paths), None)
                if not path:
                    raise InputError(f"There is no {paths[0]}. Name the folder above hosp and icu.")
                # As text, since types guessed from the first rows need not suit the last.
                rows = db.read_csv(str(path), header=True, all_varchar=True, quotechar='"')
                lacking = set(columns.split(", ")) - set(rows.columns)
                if lacking:
                    raise InputError(f"{path} has no column {min(lacking)!r}. Download it again.")
                rows.project(columns).create_view(Path(table).name)
            db.execute(Path(__file__).with_name("mimic.sql").read_text())
        except duckdb.Error as error:
            raise InputError(f"Cannot read {folder} as MIMIC-IV 2.2: {error}") from None
        return db.table("series").df(), db.table("outcomes").df()


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the folder that holds hosp and icu")
    parser.add_argument("--output", type=Path, default="input/mimic", help="default: %(default)s")
    args = parser.parse_args(argv)
    try:
        series, outcomes = cohort(args.folder)
        files.write(args.output / "series.csv", series.to_csv(index=False))
        files.write(args.output / "outcomes.csv", outcomes.to_csv(index=False))
    except (InputError, RunError) as error:
        return print_error(error)
    print(f"{len(outcomes)} stays: series.csv and outcomes.csv are in {args.output}")
    return 0
