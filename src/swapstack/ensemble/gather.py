"""The members of a blend, from any sources: this run's learners, other runs, a teammate's files."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from swapstack.config.settings import BlendSettings, Outside
from swapstack.ensemble import checks
from swapstack.ensemble.predictions import Members, Predictions, rows_of, take
from swapstack.ensemble.tables import PredictionFile
from swapstack.errors import InputError
from swapstack.task.task import Task


def gather(runs: Sequence[Predictions], settings: BlendSettings) -> Predictions:
    """The members of the runs and of `blend.outside`, checked, on the rows of the first run."""
    base = runs[0]
    runs = [base, *(_matched(run, base) for run in runs[1:])]
    taken = {"blend", "target", "fold", "weight", base.ids.name}.union(*(run.oof for run in runs))
    clashes = [name for name in settings.outside if name in taken]
    if clashes:
        raise InputError(f"blend.outside.{clashes[0]}: that name is taken. Choose another.")

    columns: dict[tuple[str, str], dict[str, str]] = {}  # so that each file is read once
    for name, entry in settings.outside.items():
        if len(base.test_ids) and not entry.test:
            raise InputError(f"blend.outside.{name} needs `test`, a file of test predictions.")
        columns.setdefault((entry.oof, entry.test), {})[name] = entry.column
    teammates = [_teammate(oof, test, own, base) for (oof, test), own in columns.items()]

    checks.check_sources(runs, teammates, settings.method)
    sources = [*runs, *teammates]
    oof = {name: own for source in sources for name, own in source.oof.items()}
    test = {name: own for source in sources for name, own in source.test.items()}
    return replace(base, oof=oof, test=test)


def outside_for_new_rows(
    name: str, outside: Mapping[str, Outside], task: Task, ids: pd.Index, method: str
) -> np.ndarray:
    """An outside member's predictions for new rows. In a blend of runs it is `RUN.NAME`."""
    short = name.rpartition(".")[2]
    entry = outside.get(name) or outside.get(short)
    setting = f"blend.outside.{short}" + (".test=FILE" if entry else "={oof='', test='FILE'}")
    cure = "This run blends outside predictions, so it needs them for these rows too: "
    cure += f'--set "{setting}"'
    if not (entry and entry.test):
        raise InputError(cure)
    try:
        predictions = _test_members(entry.test, {name: entry.column}, task, ids)[name]
        checks.usable(entry.test, predictions, task, method)
    except InputError as error:
        raise InputError(f"{error}\n{cure}") from None
    return predictions


def _matched(run: Predictions, base: Predictions) -> Predictions:
    rows = rows_of(base.test_ids, run.test_ids, f"{run.source}/test.csv")
    return replace(run.in_order_of(base), test_ids=base.test_ids, test=take(run.test, rows))


def _teammate(
    oof_file: str, test_file: str, columns: Mapping[str, str], base: Predictions
) -> Predictions:
    """`columns` gives each member's column. The files need only the rows that are scored."""
    file = PredictionFile.read(Path(oof_file), base.task, str(base.ids.name))
    rows = rows_of(base.ids[base.scored], file.ids, oof_file)

    def placed(found: np.ndarray | None, default: np.ndarray) -> np.ndarray:
        cells = default.copy()
        if found is not None:
            cells[base.scored] = found[rows]
        return cells

    blank = np.full((len(base.ids), base.task.outputs), np.nan)
    fold = file.fold(file.fold_names()) if "fold" in file.frame else None
    return replace(
        base,
        y=placed(file.y(), base.y),
        fold=placed(fold, base.fold),
        oof={name: placed(file.predictions(column), blank) for name, column in columns.items()},
        test=_test_members(test_file, columns, base.task, base.test_ids),
        source=oof_file,
    )


def _test_members(path: str, columns: Mapping[str, str], task: Task, ids: pd.Index) -> Members:
    if not len(ids):
        return dict.fromkeys(columns, np.empty((0, task.outputs)))
    file = PredictionFile.read(Path(path), task, str(ids.name))
    rows = rows_of(ids, file.ids, path)
    return {name: file.predictions(column)[rows] for name, column in columns.items()}
