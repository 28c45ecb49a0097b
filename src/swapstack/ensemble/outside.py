"""Predictions made elsewhere, such as a teammate's, matched by id to join the blend."""

from collections.abc import Mapping
from functools import lru_cache, partial
from pathlib import Path

import numpy as np
import pandas as pd

from swapstack.config.settings import BlendSettings, Outside
from swapstack.ensemble import checks, tables
from swapstack.ensemble.predictions import Predictions
from swapstack.errors import InputError
from swapstack.table.sample import class_columns
from swapstack.task.task import Task

Members = dict[str, np.ndarray]


def read_outside(settings: BlendSettings, p: Predictions) -> tuple[Members, Members]:
    """The out-of-fold and test predictions of `blend.outside`, checked against the rows of `p`."""
    oof, test, scored = {}, {}, p.scored
    ids = p.ids[scored]
    read = lru_cache(2)(partial(tables.read_table, id_name=str(p.ids.name), task=p.task))
    for name, files in settings.outside.items():
        if len(p.test_ids) and not files.test:
            raise InputError(f"blend.outside.{name} needs `test`, a file of test predictions.")
        frame = read(Path(files.oof))
        rows = tables.rows_of(ids, frame.index, files.oof)
        if "fold" in frame:
            checks.same_folds(files.oof, p.fold[scored], tables.read_folds(frame)[0][rows])
        labelled = {*tables.target_columns(p.task)} <= {*frame} - {
            *tables.prediction_columns(frame, p.task)
        }
        if labelled:
            checks.same_targets(files.oof, p.y[scored], tables.read_y(frame, p.task)[rows])
        oof[name] = np.full((len(p.ids), p.task.outputs), np.nan)
        oof[name][scored] = _column(frame, files.column, p.task, ids, settings.method)
        test[name] = np.empty((0, p.task.outputs))
        if len(p.test_ids):
            test[name] = _column(
                read(Path(files.test)), files.column, p.task, p.test_ids, settings.method
            )
    return oof, test


def read_new(
    name: str, outside: Mapping[str, Outside], task: Task, ids: pd.Index, method: str
) -> np.ndarray:
    """An outside member's predictions for new rows. In a blend of runs it is `RUN.NAME`."""
    short = name.rpartition(".")[2]
    files = outside.get(name) or outside.get(short)
    setting = f"blend.outside.{short}" + (".test=FILE" if files else "={oof='', test='FILE'}")
    cure = "This run blends outside predictions, so it needs them for these rows too: "
    cure += f'--set "{setting}"'
    if not (files and files.test):
        raise InputError(cure)
    try:
        frame = tables.read_table(Path(files.test), str(ids.name), task)
        return _column(frame, files.column, task, ids, method)
    except InputError as error:
        raise InputError(f"{error}\n{cure}") from None


def _column(frame: pd.DataFrame, column: str, task: Task, ids: pd.Index, method: str) -> np.ndarray:
    source, names = frame.attrs["source"], tables.prediction_columns(frame, task)
    outputs = (
        task.targets[0].classes if task.kind == "multiclass" else [t.name for t in task.targets]
    )
    if column:
        names = task.columns(column)
    elif task.outputs > 1 and (order := class_columns(names, outputs)):
        names = sorted(order, key=order.__getitem__)
    elif len(names) != 1 or task.outputs > 1:
        raise InputError(f"{source}: which of {names} to blend? Set `column` in blend.outside.")
    found = tables.numbers(frame, names)[tables.rows_of(ids, frame.index, source)]
    checks.usable(f"{source}, in {names},", found, task, method)
    return found
