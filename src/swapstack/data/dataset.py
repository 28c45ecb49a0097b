"""Read a competition's files once, and check all that can be checked before training."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from swapstack.config.settings import Config
from swapstack.data.folds import Folds, make_folds
from swapstack.data.ids import row_ids
from swapstack.data.read import read, require
from swapstack.data.roles import check_listed, listed_role
from swapstack.data.sources import Source, locate, reading
from swapstack.data.table import Schema, Table
from swapstack.data.target import Target
from swapstack.errors import InputError

MIN_ROWS = 30


@dataclass(frozen=True)
class Dataset:
    table: Table  # the training rows, then the test rows
    target: Target
    y: np.ndarray
    labels: pd.Series  # the target as written
    folds: Folds
    train_ids: pd.Index
    test_ids: pd.Index
    header: list[str]  # the training file's columns
    feature_code: str


def load_dataset(config: Config) -> Dataset:
    code = ""
    if config.features:
        with reading(Path(config.features)):
            code = Path(config.features).read_text(encoding="utf-8-sig")
    sources = [find(config, name) for name in (config.train, config.test) if name]

    train = read_rows(sources[0], config)
    header = list(train.columns)
    labels = require(train, config.target, "Correct `target`, or run `swapstack init`.")
    if len(train) < MIN_ROWS:
        raise InputError(f"{sources[0]} has {len(train)} rows. Training needs {MIN_ROWS}.")
    target, y = Target.fit(labels, config)
    frames = [train, *(read_rows(source, config, header) for source in sources[1:])]
    train_ids = row_ids(train, config.id)
    test_ids = row_ids(frames[1], config.id) if config.test else train_ids[:0]
    folds = make_folds(train, train_ids, y, config)

    frames = [features(frame, config, code) for frame in frames]
    check_listed([*header, *frames[0]], config.columns, str(sources[0]))
    table = Schema.fit(frames, config.columns, config.date_format).table(frames)
    return Dataset(table, target, y, labels, folds, train_ids, test_ids, header, code)


def find(config: Config, name: str) -> Source:
    if source := locate(Path(config.input), name):
        return source
    what = f"{name} in" if Path(config.input).exists() else "folder"
    raise InputError(
        f"There is no {what} {config.input}. Fetch the competition's files with `swapstack "
        "download`, point --input at them, or try generated data with --demo. For another "
        "competition, run `swapstack init` first."
    )


def read_rows(source: Source, config: Config, header: Sequence[str] = ()) -> pd.DataFrame:
    listed = [name for names in config.columns.values() for name in names]
    needed = {name.casefold() for name in [*listed, config.folds.by]}

    def unused(name: str) -> bool:  # dropped by a pattern, and no feature code may ask for it
        dropped = listed_role(name, config.columns) == "drop"
        return dropped and not config.features and name.casefold() not in needed

    return read(
        source,
        text=[name for name in (config.id, config.target) if name],
        names=[name for name in (*listed, config.folds.by, *header) if name],
        missing=config.missing,
        decimal=config.decimal,
        skip=unused,
    )


def features(frame: pd.DataFrame, config: Config, code: str) -> pd.DataFrame:
    """The columns to learn from. The user's code never sees the target."""
    frame = frame.drop(columns=config.target, errors="ignore")
    if code:
        frame = _add_features(frame, code, config.features)
    id_has_role = any(config.id in names for names in config.columns.values())
    return frame if id_has_role else frame.drop(columns=config.id, errors="ignore")


def _add_features(frame: pd.DataFrame, code: str, path: str) -> pd.DataFrame:
    # The types that pandas itself would give, so that sums and string methods behave as usual.
    plain = frame.astype({n: object if c.dtype == "category" else float for n, c in frame.items()})
    namespace: dict[str, Any] = {"__name__": "features", "__file__": path}
    try:
        exec(compile(code, path, "exec"), namespace)
        result = namespace["add_features"](plain)
    except Exception as error:
        raise InputError(
            f"add_features(frame) in {path} failed on {frame.attrs['source']}: {error!r}"
        ) from error
    if not isinstance(result, pd.DataFrame) or not result.index.equals(frame.index):
        raise InputError(
            f"add_features in {path} must return a DataFrame of the same rows, in order."
        )
    result = result.rename(columns=str)
    if not result.columns.is_unique:
        raise InputError(f"add_features in {path} returned two columns of one name.")
    result.attrs = frame.attrs
    return result
