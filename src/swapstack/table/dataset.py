"""From a competition's files to a Dataset, as the settings say. Nothing here changes one.

    read_rows -> make_table -> load_dataset

guess/complete.py takes these steps, and between them settles what the settings leave open.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from swapstack.config.settings import Config, Join, Role
from swapstack.errors import InputError
from swapstack.progress import say
from swapstack.table import drift, twins
from swapstack.table.folds import Folds, columns_in, make_folds
from swapstack.table.forward import with_dates
from swapstack.table.hook import Features, fit_features
from swapstack.table.ids import refuse_totals, row_ids, training_ids
from swapstack.table.join import Side, fit_side
from swapstack.table.profiles import find_what_matters, fit_profiles
from swapstack.table.read import ID_PART, Header, Sheet, read_together
from swapstack.table.reader import Reader
from swapstack.table.schema import Schema, listed_role
from swapstack.table.sources import find, reading
from swapstack.table.table import Table
from swapstack.table.target import (
    read_labels,
    refuse_unscorable,
    refuse_weightless_class,
    row_weights,
)
from swapstack.task.task import Task

MIN_ROWS = 20


@dataclass(frozen=True)
class Dataset:
    table: Table  # the training rows, then the extra rows, then the test rows
    task: Task
    y: np.ndarray  # (training and extra rows, targets)
    weight: np.ndarray | None  # (training and extra rows,)
    labelled: np.ndarray  # (rows of the training file,) whether each has a label, and so was kept
    folds: Folds
    train_ids: pd.Index
    test_ids: pd.Index
    drift: pd.DataFrame
    reader: Reader

    @property
    def test_rows(self) -> np.ndarray:
        """Their places in `table`."""
        return np.arange(len(self.y), len(self.table))


@dataclass
class Rows:
    """The files before their columns have roles. The fields without a comment are Dataset's."""

    sheets: list[Sheet]  # the training, extra and test files, without their targets and weights
    header: Header  # the training file's own columns
    task: Task
    y: np.ndarray
    weight: np.ndarray | None
    labelled: np.ndarray
    train_ids: pd.Index
    test_ids: pd.Index
    sides: list[Side] = field(default_factory=list)  # the tables that were joined
    features: Features | None = None  # what `add_features` made

    @property
    def train(self) -> pd.DataFrame:
        return self.sheets[0].frame

    @property
    def test(self) -> pd.DataFrame | None:
        return self.sheets[-1].frame if len(self.test_ids) else None


def read_rows(config: Config, frames: Mapping[str, Any] = {}) -> Rows:
    """`frames` may hold "train", "test" and a list "extra", in place of the settings' files."""
    named = [name for name in (*config.targets, config.id, config.weight) if name]
    if len(set(named)) < len(named):
        raise InputError("The settings `target`, `id` and `weight` must name different columns.")
    sheets, tests = _read(config, frames)
    with reading(sheets[0].source):
        train_ids = training_ids(sheets[0].frame, config.id)
    test_ids = train_ids[:0]
    if tests:
        with reading(tests[0].source):
            test_ids = row_ids(tests[0].frame, config.id)

    targets, y = read_labels(sheets, config.targets, config.task, config.positive, config.missing)
    for sheet, own in zip(sheets, y, strict=True):
        refuse_unscorable(sheet, config.targets, own, config.metric)
    known = [~np.isnan(own).any(axis=1) for own in y]
    sheets = [_with_labels(sheet, kept) for sheet, kept in zip(sheets, known, strict=True)]
    train = sheets[0].frame
    if len(train) < MIN_ROWS:
        raise InputError(
            f"{sheets[0].source} has {len(train)} rows with a label. Training needs {MIN_ROWS}."
        )

    hidden = [*config.targets, config.weight]
    if re.search(ID_PART, config.id):  # no column of the files
        hidden.append(config.id)
    rows = Rows(
        sheets=[sheet.without(hidden) for sheet in sheets + tests],
        header=sheets[0].header,
        task=Task(kind=config.task, metric=config.metric, targets=targets),
        y=np.concatenate(y)[np.concatenate(known)],
        weight=row_weights(sheets, config.weight) if config.weight in train else None,
        labelled=known[0],
        train_ids=train_ids[known[0]],
        test_ids=test_ids,
    )
    for join in config.join:
        [side] = read_together(
            {join.file: find(config.input, join.file)},
            names=[*join.on, *config.targets],
            missing=config.missing,
            decimal=config.decimal,
        )
        rows = with_side(rows, side, join, config.date_format)
    if config.features:
        rows.features, rows.sheets = fit_features(
            rows.sheets, len(test_ids), config.features, config.columns, config.date_format
        )
    if config.weight and rows.weight is None:  # then add_features must have made it
        rows.weight = row_weights(rows.sheets[: len(sheets)], config.weight)
        rows.sheets = [sheet.without([config.weight]) for sheet in rows.sheets]
    if rows.weight is not None and config.task != "regression":
        n = len(train)
        refuse_weightless_class(targets, rows.y[:n], rows.weight[:n], config.weight)
    return rows


def with_side(rows: Rows, side: Sheet, join: Join, date_format: str) -> Rows:
    """The rows with a side table's columns. An extra file without its key gets none."""
    labels = [target.name for target in rows.task.targets if target.name in side.frame]
    if labels:
        raise InputError(
            f"{side.source} has the target {labels[0]!r}, so joining it could show a row its own "
            "label. List labelled rows in `extra`. If that column means something else, rename it."
        )
    prefix = Path(join.file).name.partition(".")[0]
    if any(name.startswith(f"{prefix}.") for name in rows.train):  # joined twice
        prefix = "_".join([prefix, "by", *join.on])
    ready = fit_side(side, prefix, join.on, rows.sheets, date_format)
    sheets = []
    for sheet in rows.sheets:
        is_extra = sheet.frame is not rows.train and sheet.frame is not rows.test
        lacks_key = any(name not in sheet.frame for name in join.on)
        sheets.append(sheet if is_extra and lacks_key else ready.added_to(sheet))
    return replace(rows, sheets=sheets, sides=[*rows.sides, ready])


def make_table(rows: Rows, roles: Mapping[str, Role], date_format: str) -> Table:
    """The columns that have a role, of all the rows. Extra files may lack some."""
    sheets = list(rows.sheets)
    for i in range(1, len(sheets) - (rows.test is not None)):
        sheets[i] = replace(sheets[i], frame=sheets[i].frame.reindex(columns=rows.train.columns))
    return Schema.fit(sheets, roles, date_format).table(sheets)


def load_dataset(config: Config, rows: Rows, table: Table, training: bool = True) -> Dataset:
    """Make the folds, and check all that can be checked before training."""
    n, y = len(rows.train_ids), rows.y
    frames = with_dates([sheet.frame for sheet in rows.sheets], table)
    test = None if rows.test is None else frames.pop()
    # New columns of add_features may be unique to each row, and would hide groups and copies.
    features = [name for name in table.schema.roles if name in rows.header and name != config.id]
    with reading(rows.sheets[0].source):
        folds = make_folds(
            config.folds, frames, rows.train_ids, y[:n], features, config.date_format, rows.labelled
        )
    profiles = fit_profiles(table[:n], folds, config.folds.by)
    new = table[len(y) :]
    changes = {} if test is None else drift.compare(profiles, new, test)
    if training or changes:
        find_what_matters(profiles, table[:n], y[:n], rows.task.kind == "multiclass")
    drift.report(changes, profiles, new, rows.sheets[-1].source, config.allow_drift)
    if test is not None:
        for sheet, extra in zip(rows.sheets[1:], frames[1:], strict=False):
            twins.refuse_test_rows(extra, frames[0], test, features, sheet.source)
    reader = Reader(
        id=config.id,
        header=rows.header,
        missing=config.missing,
        decimal=config.decimal,
        allow_drift=config.allow_drift,
        sides=rows.sides,
        features=rows.features,
        columns=table.schema,
        profiles=profiles,
    )
    return Dataset(
        table=table,
        task=rows.task.scaled_for(y),
        y=y,
        weight=rows.weight,
        labelled=rows.labelled,
        folds=folds,
        train_ids=rows.train_ids,
        test_ids=rows.test_ids,
        drift=drift.measure(table[:n], new),
        reader=reader,
    )


def _read(config: Config, frames: Mapping[str, Any]) -> tuple[list[Sheet], list[Sheet]]:
    """The training and extra files; and the test file, if there is one."""
    train, test = frames.get("train"), frames.get("test")
    if train is None:
        train = find(config.input, config.train)
        if test is None and config.test:
            test = find(config.input, config.test)
    sources = {"the training frame": train}
    for i, extra in enumerate(frames.get("extra") or config.extra, 1):
        sources[f"extra frame {i}"] = extra
    labelled = len(sources)
    if test is not None:
        sources["the test frame"] = test

    listed = [name for names in config.columns.values() for name in names]
    keys = [name for join in config.join for name in join.on]
    keys += [config.folds.by, *columns_in(config.folds.by), *config.folds.series]
    names = [name for name in (*listed, *keys, config.weight) if name]
    text = [name for name in (config.id, *config.targets) if name]
    needed = {name.casefold() for name in (*names, *text, *re.findall(ID_PART, config.id))}

    def unused(name: str) -> bool:  # dropped by a pattern, and add_features cannot want it
        dropped = listed_role(name, config.columns) == "drop"
        return dropped and not config.features and name.casefold() not in needed

    sheets = read_together(
        sources,
        text=text,
        names=names,
        index=config.id,
        missing=config.missing,
        decimal=config.decimal,
        skip=unused,
    )
    for sheet in sheets:
        with reading(sheet.source):
            refuse_totals(sheet.frame, config.id)
    features = set(sheets[0].frame) - {config.id, *config.targets}
    for sheet in sheets[1:labelled]:
        if features.isdisjoint(sheet.frame):
            raise InputError(
                f"{sheet.source} shares no feature with the training file. Rename its "
                "columns, or take it out of `extra`."
            )
    return sheets[:labelled], sheets[labelled:]


def _with_labels(sheet: Sheet, known: np.ndarray) -> Sheet:
    if known.all():
        return sheet
    say(f"Rows of {sheet.source} left out for want of a label: {(~known).sum():,}.")
    return replace(sheet, frame=sheet.frame[known].reset_index(drop=True))
