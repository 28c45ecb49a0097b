"""Read a competition's files once, and check all that can be checked before training."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from swapstack.config.settings import Config, Role
from swapstack.errors import InputError
from swapstack.guess.roles import assign_roles, by_role, check_listed, listed_role
from swapstack.guess.split import find_split
from swapstack.progress import say
from swapstack.table import drift, hook, values
from swapstack.table.folds import Folds, make_folds
from swapstack.table.ids import refuse_totals, row_ids
from swapstack.table.read import read_together, require
from swapstack.table.reader import Reader
from swapstack.table.schema import Schema
from swapstack.table.sources import Source, locate
from swapstack.table.table import Table
from swapstack.table.target import fit_target, row_weights
from swapstack.task.task import Task

MIN_ROWS = 20


@dataclass(frozen=True)
class Dataset:
    table: Table  # the training rows, then the extra rows, then the test rows
    task: Task
    y: np.ndarray  # (training and extra rows, targets)
    weight: np.ndarray | None  # (training and extra rows,)
    labels: pd.DataFrame  # the training rows' targets as written
    folds: Folds
    train_ids: pd.Index
    test_ids: pd.Index
    drift: pd.DataFrame
    reader: Reader


def load_dataset(config: Config, frames: Mapping[str, Any] = {}) -> Dataset:
    """`frames` may hold "train", "test" and a list "extra", in place of the settings' files.

    If the settings name no kind of folds, the kind that the files call for is set in `config`.
    """
    labelled, tests = _read(config, frames)
    train_ids = row_ids(labelled[0], config.id)
    test_ids = row_ids(tests[0], config.id) if tests else train_ids[:0]
    task, y, known = _labels(labelled, config)
    labelled = [_take(frame, rows) for frame, rows in zip(labelled, known, strict=True)]
    train_ids, n = train_ids[known[0]], len(labelled[0])
    labels, header = labelled[0][config.targets], list(labelled[0])
    weight = row_weights(labelled, config.weight) if config.weight else None

    answers = [*config.targets, config.weight]
    files = [frame.drop(columns=answers, errors="ignore") for frame in labelled + tests]
    rows, types, made = None, dict[str, str](), dict[str, Role]()
    if config.features:
        shared = [name for name in files[0] if not tests or name in tests[0]]
        types = hook.column_types(files, shared, config)
        rows = hook.real_types(files, types)
        files, made = hook.apply(files, rows, config)
        rows.attrs = {"test_rows": len(test_ids)}
    train, test = files[0], files[-1] if tests else None
    check_listed([*header, *train], config.columns, train.attrs["source"])
    found = assign_roles(train.drop(columns=list(made)), test, config.columns, config.id)
    for name, (role, reason) in found.items():
        if role == "drop" and reason:
            say(f"Column {name!r} is left out: {reason}.")
    roles = {name: role for name, (role, _) in found.items()} | made

    # New columns of add_features may be unique to each row, and would hide groups and copies.
    original = {name: role for name, role in roles.items() if name not in made or name in header}
    _choose_folds(train, test, original, config)
    features = [name for name, role in original.items() if role != "drop" and name != config.id]
    folds = make_folds(
        config.folds,
        files[: len(labelled)],
        train_ids,
        y[:n],
        features,
        config.date_format,
        known[0],
    )

    files[1 : len(labelled)] = [f.reindex(columns=train.columns) for f in files[1 : len(labelled)]]
    listed = by_role({name: roles.get(name, "drop") for name in train})
    table = Schema.fit(files, listed, config.date_format).table(files)
    del files, labelled, tests, train  # frees their memory
    profiles = drift.fit_profiles(table[:n], y[:n], task.kind != "regression", config.folds)
    if test is not None:
        drift.check(profiles, table[len(y) :], test.attrs["source"], config.allow_drift)
    reader = Reader(
        **config.model_dump(include={"id", "missing", "decimal", "allow_drift"}),
        types=types,
        made=[name for name in made if made[name] != "drop"],
        columns=table.schema,
        profiles=profiles,
        rows=rows,
    )
    moved = drift.measure(table[:n], table[len(y) :])
    return Dataset(table, task, y, weight, labels, folds, train_ids, test_ids, moved, reader)


def find(config: Config, name: str) -> Source:
    if source := locate(Path(config.input), name):
        return source
    what = f"{name} in" if Path(config.input).exists() else "folder"
    raise InputError(
        f"There is no {what} {config.input}. Fetch the competition's files with `swapstack "
        "download`, point --input at them, or try generated data with --demo. For another "
        "competition, run `swapstack init` first."
    )


def _read(
    config: Config, frames: Mapping[str, Any]
) -> tuple[list[pd.DataFrame], list[pd.DataFrame]]:
    """The training and extra files; and the test file, if there is one."""
    train, test = frames.get("train"), frames.get("test")
    sources = {"the training frame": find(config, config.train) if train is None else train}
    for i, extra in enumerate(frames.get("extra") or config.extra, 1):
        sources[f"extra frame {i}"] = extra
    labelled = len(sources)
    if test is not None or (config.test and train is None):
        sources["the test frame"] = find(config, config.test) if test is None else test

    listed = [name for names in config.columns.values() for name in names]
    names = [name for name in (*listed, config.folds.by, config.weight) if name]
    needed = {name.casefold() for name in names}

    def unused(name: str) -> bool:  # dropped by a pattern, and add_features cannot want it
        dropped = listed_role(name, config.columns) == "drop"
        return dropped and not config.features and name.casefold() not in needed

    read = read_together(
        sources,
        text=[name for name in (config.id, *config.targets) if name],
        names=names,
        index=config.id,
        missing=config.missing,
        decimal=config.decimal,
        skip=unused,
    )
    for frame in read:
        refuse_totals(frame, config.id)
    for frame in read[1:labelled]:
        if not (set(frame) & set(read[0])) - {config.id, *config.targets}:
            raise InputError(
                f"{frame.attrs['source']} shares no feature with the training file. Rename its "
                "columns, or take it out of `extra`."
            )
    return read[:labelled], read[labelled:]


def _labels(
    frames: list[pd.DataFrame], config: Config
) -> tuple[Task, np.ndarray, list[np.ndarray]]:
    """The task, `y` of the rows that have every label, and for each file which rows those are."""
    if len(config.targets) > 1 and config.task == "multiclass":
        raise InputError("Several targets must all be binary or all be numbers. Correct `target`.")
    named = [name for name in (*config.targets, config.id, config.weight) if name]
    if len(set(named)) < len(named):
        raise InputError("The settings `target`, `id` and `weight` must name different columns.")
    targets, columns = [], []
    for name in config.targets:
        cells = [require(f, name, "Correct `target`, or run `swapstack init`.") for f in frames]
        target, numbers = fit_target(cells, config.task, config.positive, config.missing)
        for column, x in zip(cells, numbers, strict=True):
            cure = "Correct that row, or `metric`."
            if config.metric == "rmsle":
                message = "is negative in row {row}, which rmsle cannot score. "
                values.refuse(column, x < 0, message + cure)
            if config.metric == "qwk":
                message = "has a fraction in row {row}, and qwk scores whole numbers. "
                values.refuse(column, x % 1 > 0, message + cure)
        targets.append(target)
        columns.append(numbers)
    y = [np.column_stack(file) for file in zip(*columns, strict=True)]
    known = [~np.isnan(file).any(axis=1) for file in y]
    for frame, rows in zip(frames, known, strict=True):
        if not rows.all():
            say(f"Rows of {frame.attrs['source']} left out for want of a label: {(~rows).sum():,}.")
    if known[0].sum() < MIN_ROWS:
        raise InputError(
            f"{frames[0].attrs['source']} has {known[0].sum()} rows with a label. "
            f"Training needs {MIN_ROWS}."
        )
    task = Task(kind=config.task, metric=config.metric, targets=targets)
    return task, np.concatenate(y)[np.concatenate(known)], known


def _take(frame: pd.DataFrame, rows: np.ndarray) -> pd.DataFrame:
    return frame if rows.all() else frame[rows].reset_index(drop=True)


def _choose_folds(
    train: pd.DataFrame, test: pd.DataFrame | None, roles: dict[str, Role], config: Config
) -> None:
    if test is None or config.folds.by or config.folds.file or config.folds.splitter:
        return
    kind, by, reason = find_split(train, test, roles, config.date_format)
    settings = f'folds.kind = "{kind}" and folds.by = "{by}"'
    if by and "kind" in config.folds.model_fields_set:
        say(f"The score will be too good: {reason}. For an honest one, set {settings}.")
    elif by:
        say(f"Using {settings}, because {reason}.")
        config.folds = config.folds.model_copy(update={"kind": kind, "by": by})
