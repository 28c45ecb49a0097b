"""The study's input: a competition's table or a long table of time series, as one array."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from swapstack import progress
from swapstack.config.settings import Config
from swapstack.errors import InputError
from swapstack.guess.complete import read_competition
from swapstack.guess.roles import assign_roles, check_listed
from swapstack.table import values
from swapstack.table.dataset import MIN_ROWS
from swapstack.table.ids import row_ids
from swapstack.table.read import Sheet, read, require
from swapstack.table.schema import Listed, Schema
from swapstack.table.sources import TableError, reading
from swapstack.table.table import Table
from swapstack.table.target import fit_target

MAX_STEPS = 2000


@dataclass(frozen=True)
class Outcome:
    y: np.ndarray  # (samples,) a class's number or a value; NaN where it is unknown
    classes: list[str]  # none for a quantity


@dataclass(frozen=True)
class Samples:
    cells: np.ndarray  # (samples, variables, steps) float32, NaN where missing; a table has 1 step
    kinds: dict[str, str]  # by variable: continuous, ordinal (binary too) or categorical
    outcomes: dict[str, Outcome]
    groups: np.ndarray  # (samples,) those of one number stay on one side of a split

    def at_most(self, count: int) -> "Samples":
        """A random subset, the same each time."""
        rows = np.sort(np.random.default_rng(0).permutation(len(self.cells))[:count])
        outcomes = {name: replace(o, y=o.y[rows]) for name, o in self.outcomes.items()}
        return Samples(self.cells[rows], self.kinds, outcomes, self.groups[rows])

    def digest(self) -> str:
        classes = {name: outcome.classes for name, outcome in self.outcomes.items()}
        digest = hashlib.sha256(repr((self.cells.shape, self.kinds, classes)).encode())
        for array in (self.cells, self.groups, *(o.y for o in self.outcomes.values())):
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()


def from_competition(config: Config) -> Samples:
    """The training rows, with the roles that `swapstack run` gives their columns."""
    _, dataset = read_competition(config.model_copy(update={"test": "", "extra": []}))
    cells, kinds = _variables(dataset.table)
    targets = zip(dataset.task.targets, dataset.y.T, strict=True)
    outcomes = {target.name: Outcome(y, target.classes) for target, y in targets}
    groups = dataset.folds.group if config.folds.kind == "group" else np.arange(len(cells))
    return Samples(cells[:, :, None], kinds, outcomes, groups)


def from_series(
    series: Sequence[Path],
    outcomes: Path,
    targets: Sequence[str],
    config: Config,
    static: Sequence[str] = (),
    time: str = "",
) -> Samples:
    """One sample for each id of the long tables. `static` names inputs among the outcomes."""
    header = list(_read(series[0], config, names=[config.id, time]).columns)
    if len(header) < 3:
        raise InputError(f"{series[0]} needs an id, a step and a column for each variable.")
    unnamed = (name for name in header if name not in (config.id, time))
    id_name, time = config.id or next(unnamed), time or next(unnamed)
    if id_name == time:
        raise InputError(f"--id and --time both name {time!r}. Each needs a column of its own.")
    frames = [_read(path, config, [id_name], header) for path in series]
    ids, rows, steps = _positions(series, frames, id_name, time)

    by_id = _read(outcomes, config, [id_name], [*targets, *static, config.folds.by])
    with reading(outcomes):
        require(by_id, id_name, f"Both files need the id: name it with --id, not {id_name!r}.")
        found = row_ids(by_id, id_name).get_indexer(ids)
        for name in [*targets, *static]:
            require(by_id, name, "Correct --target or --static.")
    if (found < 0).any():
        raise InputError(
            f"{outcomes} lacks {(found < 0).sum()} values of {id_name!r}, such as "
            f"{ids[found < 0][0]!r}. Add a row for each; an outcome may be left empty."
        )
    with reading(series[0]):
        check_listed([*header, *by_id], config.columns)
    for name in [*targets, *static]:
        if name in header or (name in targets and name in static):
            raise InputError(f"Column {name!r} of {outcomes} is an input already. Use it once.")

    # As one table, since a variable may be empty in the first file.
    long = pd.concat(frames, ignore_index=True).drop(columns=[id_name, time])
    source = " followed by ".join(map(str, series))
    flat, kinds = _fit(Sheet(source, long), config.columns, config.date_format)
    cells = np.full((len(ids), len(kinds), steps.max() + 1), np.nan, np.float32)
    cells[rows, :, steps] = flat
    if static:
        flat, more = _fit(
            Sheet(str(outcomes), by_id[list(static)]), config.columns, config.date_format
        )
        cells = np.hstack([cells, flat[found, :, None].repeat(cells.shape[2], axis=2)])
        kinds |= more
    grouped = config.folds.kind == "group"
    with reading(outcomes):
        groups = _groups(by_id, config.folds.by)[found] if grouped else np.arange(len(ids))
        return Samples(cells, kinds, {t: _outcome(by_id[t], found) for t in targets}, groups)


def _read(
    source: Path, config: Config, text: Sequence[str] = (), names: Sequence[str] = ()
) -> pd.DataFrame:
    return read(source, text=text, names=names, missing=config.missing, decimal=config.decimal)


def _positions(
    series: Sequence[Path], frames: list[pd.DataFrame], id_name: str, time: str
) -> tuple[pd.Index, np.ndarray, np.ndarray]:
    """The ids in order, and for each row of the frames the numbers of its id and of its step."""
    keys = []
    for source, frame in zip(series, frames, strict=True):
        odd = set(frame) ^ set(frames[0])
        if odd:
            raise InputError(f"{source} differs from the first series in the column {min(odd)!r}.")
        with reading(source):
            ids = require(frame, id_name, "Correct --id.")
            steps = values.numbers_and_words(require(frame, time, "Correct --time."))[0]
        bad = ids.isna().to_numpy() | ~np.isfinite(steps) | (steps != steps.round())
        if bad.any():
            raise InputError(
                f"Row {bad.argmax() + 1} of {source} needs an id in {id_name!r} and a whole number "
                f"in {time!r}. Number the steps, or name other columns with --id and --time."
            )
        keys.append(pd.DataFrame({"id": ids.astype(object), "step": steps, "source": source}))
    key = pd.concat(keys)
    again = key[key.duplicated(["id", "step"])]
    if len(again):
        first = again.iloc[0]
        raise InputError(
            f"{first['source']} repeats {id_name} {first['id']!r} at {time} {first['step']:g}. "
            "Keep one row for each id and step."
        )
    rows, unique = pd.factorize(key["id"], sort=True)
    steps = (key["step"] - key["step"].min()).to_numpy()
    if len(unique) < MIN_ROWS or steps.max() >= MAX_STEPS:
        raise InputError(
            f"{source} has {len(unique)} ids in {id_name!r} and spans {steps.max() + 1:g} steps of "
            f"{time!r}. The study takes {MIN_ROWS} ids or more and {MAX_STEPS} steps at most: "
            "check --id and --time, or number coarser steps from the start of each series."
        )
    return unique, rows, steps.astype(int)


def _fit(sheet: Sheet, listed: Listed, date_format: str) -> tuple[np.ndarray, dict[str, str]]:
    with reading(sheet.source):
        roles = {name: role for name, (role, _) in assign_roles(sheet.frame, None, listed).items()}
    schema = Schema.fit([sheet], roles, date_format)
    unused = [name for name in sheet.frame if name not in schema.roles]
    if unused:
        progress.say(f"Left out as constant, unique to each row or dropped: {', '.join(unused)}.")
    return _variables(schema.table([sheet]))


def _variables(table: Table) -> tuple[np.ndarray, dict[str, str]]:
    """The cells, `(rows, variables)`, and each variable's kind."""
    schema, kinds = table.schema, {}
    for name, column in zip(schema.numeric, table.numbers.T, strict=True):
        few = name in schema.ordinal or pd.Series(column).nunique() == 2
        kinds[name] = "ordinal" if few else "continuous"
    codes = np.where(table.codes < 0, np.nan, table.codes)
    cells = np.hstack([table.numbers, codes], dtype=np.float32)
    return cells, kinds | dict.fromkeys(schema.levels, "categorical")


def _outcome(column: pd.Series, rows: np.ndarray) -> Outcome:
    """Two values are classes, as are words. Other numbers are a quantity."""
    numbers, words = values.numbers_and_words(column)
    if words.sum() < np.isfinite(numbers).sum():
        cure = "Correct it, or leave the cell empty."
        values.refuse(column, words, "holds numbers, but row {row} has {cell!r}. " + cure)
    known = (words | np.isfinite(numbers))[rows]
    labels = column.iloc[rows[known]]
    if labels.nunique() < 2:
        raise TableError(f"{values.where(column)} has under two values. Choose another --target.")
    y, classes = numbers[rows], []
    if words.any() or labels.nunique() == 2:
        target, [y[known]] = fit_target([labels], "multiclass")
        classes = values.levels(pd.Series(target.classes))[1]  # 1, not 1.0
    return Outcome(np.where(known, y, np.nan), classes)


def _groups(frame: pd.DataFrame, name: str) -> np.ndarray:
    column = require(frame, name, "Correct the setting folds.by.")
    if column.isna().any():
        raise TableError(f"{values.where(column)} has an empty cell. Give every row a group.")
    return pd.factorize(column, sort=True)[0]
