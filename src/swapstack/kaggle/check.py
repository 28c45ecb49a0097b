"""Check a file against the sample before one of the day's submissions is spent on it."""

from pathlib import Path

import numpy as np
import pandas as pd

from swapstack.config.settings import Config
from swapstack.errors import InputError
from swapstack.table.demo import ID_PREFIX
from swapstack.table.read import read
from swapstack.table.sources import reading
from swapstack.table.submission import find_sample, id_column
from swapstack.task.metrics import get_metric

DEMO = "comes from demo data, which is not for submitting. Run on the competition's files."


def check(path: Path, config: Config, from_run: bool = False) -> None:
    """A file `from_run` is as its run wrote it, so its kind of answer needs no second check."""
    cells = _cells(path)
    header = list(cells.iloc[0])
    rows = cells.iloc[1:].set_axis(header, axis=1)
    if any(value.startswith(ID_PREFIX) for value in rows.head(1).to_numpy().ravel()):
        raise InputError(f"{path} {DEMO}")
    if not config.sample_submission:  # the user says that the competition has none
        return
    source = find_sample(config)
    if not source:
        raise InputError(
            f"There is no sample submission in {config.input} to check {path} against. Fetch it "
            "with `swapstack download`, or point --input at it. If the competition has none, add "
            '--set sample_submission="".'
        )
    sample = read(source, all_text=True)
    if header != list(sample):
        raise InputError(f"{path} has the columns {header}, and {source} has {list(sample)}.")
    if len(rows) != len(sample):
        raise InputError(f"{path} has {len(rows)} rows, and {source} has {len(sample)}.")

    ids = id_column(sample, config.id)
    if ids:  # with as many rows as the sample, a repeated or foreign id means that one is missing
        absent = sample[ids][~sample[ids].isin(rows[ids])]
        if len(absent):
            first = absent.iloc[0]
            raise InputError(f"{path} lacks {len(absent)} ids of {source}, such as {first!r}.")
    labels = from_run or config.submit == "labels"
    labels = labels or (config.submit == "auto" and get_metric(config.metric).labels)
    for name in rows.columns.drop(ids, errors="ignore"):
        if labels:
            good = rows[name].str.strip() != ""
        else:
            good = np.isfinite(pd.to_numeric(rows[name], errors="coerce"))
        if not good.all():
            kind = "answer" if labels else "finite number"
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
