"""Check a file against the sample before one of the day's submissions is spent on it."""

from pathlib import Path

import numpy as np
import pandas as pd

from swapstack.errors import InputError
from swapstack.table.demo import ID_PREFIX
from swapstack.table.read import read
from swapstack.table.sources import locate, reading
from swapstack.table.submission import id_column

DEMO = "comes from demo data, which is not for submitting. Run on the competition's files."


def check(path: Path, folder: str, sample_name: str, id_name: str, numbers: bool) -> None:
    """With `numbers`, each answer must be a finite number. Without, any text will do."""
    cells = _cells(path)
    header = list(cells.iloc[0])
    rows = cells.iloc[1:].set_axis(header, axis=1)
    if any(value.startswith(ID_PREFIX) for value in rows.head(1).to_numpy().ravel()):
        raise InputError(f"{path} {DEMO}")
    if not sample_name:  # the user says that the competition has none
        return
    source = locate(Path(folder), sample_name)
    if not source:
        raise InputError(
            f"There is no {sample_name} in {folder} to check {path} against. Fetch it "
            "with `swapstack download`, or point --input at it. If the competition has none, add "
            '--set sample_submission="".'
        )
    sample = read(source, all_text=True)
    if header != list(sample):
        raise InputError(f"{path} has the columns {header}, and {source} has {list(sample)}.")
    if len(rows) != len(sample):
        raise InputError(f"{path} has {len(rows)} rows, and {source} has {len(sample)}.")

    ids = id_column(sample, id_name)
    if ids:  # with as many rows as the sample, a repeated or foreign id means that one is missing
        absent = sample[ids][~sample[ids].isin(rows[ids])]
        if len(absent):
            first = absent.iloc[0]
            raise InputError(f"{path} lacks {len(absent)} ids of {source}, such as {first!r}.")
    for name in rows.columns.drop(ids, errors="ignore"):
        if numbers:
            good = np.isfinite(pd.to_numeric(rows[name], errors="coerce"))
        else:
            good = rows[name].str.strip() != ""
        if not good.all():
            kind = "finite number" if numbers else "answer"
            raise InputError(f"{path} has no {kind} in column {name!r}, row {good.idxmin()}.")


def _cells(path: Path) -> pd.DataFrame:
    """Strictly as CSV. Our own reader forgives titles and semicolons, and Kaggle's may not."""
    try:
        with reading(path):
            return pd.read_csv(path, header=None, dtype=object, keep_default_na=False).fillna("")
    except InputError:
        raise
    except ValueError as error:
        raise InputError(f"{path} is not a CSV file in UTF-8: {str(error).strip()}") from None
