"""The targets and weights: from the user's cells to numbers."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from swapstack.config.settings import TaskKind
from swapstack.errors import InputError
from swapstack.table import values
from swapstack.table.read import Missing, Sheet, markers, require
from swapstack.table.sources import TableError, reading
from swapstack.task.task import Target

MAX_CLASSES = 200


def read_labels(
    sheets: Sequence[Sheet], names: Sequence[str], kind: TaskKind, positive: str, missing: Missing
) -> tuple[list[Target], list[np.ndarray]]:
    """The targets, and each sheet's `(rows, targets)` class numbers or values: NaN if unknown."""
    if len(names) > 1 and kind == "multiclass":
        raise InputError("Several targets must all be binary or all be numbers. Correct `target`.")
    targets, by_target = [], []
    for name in names:
        columns = []
        for sheet in sheets:
            with reading(sheet.source):
                column = require(sheet.frame, name, "Correct `target`, or run `swapstack init`.")
                column = known_labels(column, missing, kind, sheet.decimal)
                if kind == "regression":
                    numbers = _finite(column, "a number to predict", sheet.decimal)
                    column = pd.Series(numbers, name=name)
            columns.append(column)
        with reading(sheets[0].source):
            target, y = fit_target(columns, kind, positive)
        targets.append(target)
        by_target.append(y)
    return targets, [np.column_stack(y) for y in zip(*by_target, strict=True)]


def fit_target(
    columns: Sequence[pd.Series], kind: TaskKind, positive: str = ""
) -> tuple[Target, list[np.ndarray]]:
    """The target, and each column's class numbers or values."""
    where = values.where(columns[0])
    if kind == "regression":
        classes: list[str] = []
        y = [column.to_numpy() for column in columns]
    else:
        classes, y = _classes(columns, positive if kind == "binary" else "")
    if not np.nanmax(y[0], initial=-np.inf) > np.nanmin(y[0], initial=np.inf):
        raise TableError(f"{where} has a single class or value, so there is nothing to learn.")
    if len(classes) > (2 if kind == "binary" else MAX_CLASSES):
        raise TableError(
            f"{where} has {len(classes)} classes ({', '.join(classes[:6])}): too many for a "
            f"{kind} task. Correct the labels, or the setting `task`."
        )
    return Target(name=str(columns[0].name), classes=classes), y


def refuse_unscorable(sheet: Sheet, names: Sequence[str], y: np.ndarray, metric: str) -> None:
    if metric == "rmsle":
        bad, fault = y < 0, "is negative in row {row}, which rmsle cannot score."
    elif metric == "qwk":
        bad, fault = y % 1 > 0, "has a fraction in row {row}, and qwk scores whole numbers."
    else:
        return
    with reading(sheet.source):
        for name, rows in zip(names, bad.T, strict=True):
            values.refuse(sheet.frame[name], rows, f"{fault} Correct that row, or `metric`.")


def known_labels(
    column: pd.Series, missing: Missing, kind: str = "", decimal: str = "."
) -> pd.Series:
    """The column with an empty cell wherever it says that the label is unknown.

    Markers for all columns are for the features: -1 may well be a class.
    """
    name = str(column.name)
    own = missing.get(name) if isinstance(missing, dict) else None
    if own:
        column = column.mask(np.isin(values.keys(column), values.keys(pd.Series(own))))
    numbers, words = values.numbers_and_words(column, decimal)
    unknown = np.isnan(numbers) & ~words
    if words.any():
        lower = column.astype(str).str.lower().to_numpy()
        others = len(set(lower[~unknown]))
        # Among words, None is a class. So is a frequent NA, unless there are two others.
        if kind != "regression" and (others < 2 or kind != "binary"):
            unknown &= lower != "none"
            if others != 2 and np.mean(lower == "na") > 0.05:
                unknown &= lower != "na"
    elif own is None:
        sentinel = _sentinel(numbers, kind == "regression")
        if sentinel and f"{sentinel:.0f}" not in markers(missing, name):
            raise TableError(
                f"{values.where(column)} has {sentinel:.0f} in {(numbers == sentinel).sum():,} "
                "rows, far from its other values. If that means unknown, empty those cells, or "
                f"""leave the rows out with --set 'missing={{"{name}"=[{sentinel:.0f}]}}'. """
                "If it is real, give that list empty."
            )
        unknown |= numbers == sentinel
    return column.mask(unknown) if unknown.any() else column


def row_weights(sheets: Sequence[Sheet], name: str) -> np.ndarray:
    """Extra rows without the column count as much as the average training row."""
    weights: list[np.ndarray] = []
    for sheet in sheets:
        if weights and name not in sheet.frame:
            weights.append(np.full(len(sheet.frame), weights[0].mean()))
            continue
        with reading(sheet.source):
            column = require(sheet.frame, name, "Correct the setting `weight`.")
            weight = _finite(column, "a weight")
            unusable = ~(weight >= 0) | ~weight.any()
            cure = "Give each row a weight of 0 or more, and some row more than 0."
            values.refuse(column, unusable, "has no usable weight in row {row}. " + cure)
        weights.append(weight)
    return np.concatenate(weights)


def refuse_weightless_class(
    targets: Sequence[Target], y: np.ndarray, weight: np.ndarray, name: str
) -> None:
    for target, labels in zip(targets, y.T, strict=True):
        weightless = np.setdiff1d(labels, labels[weight > 0])
        if len(weightless):
            raise InputError(
                f"Column {name!r} gives the weight 0 to every training row whose {target.name!r} "
                f"is {target.classes[int(weightless[0])]!r}, so that class can be neither learnt "
                "nor scored. Give it some weight, remove its rows, or correct the setting `weight`."
            )


def _finite(column: pd.Series, what: str, decimal: str = ".") -> np.ndarray:
    numbers, words = values.numbers_and_words(column, decimal)
    message = "has {cell!r} in row {row}, which is not " + what + ". Correct or remove that row."
    values.refuse(column, words | np.isinf(numbers), message)
    return numbers


def _sentinel(numbers: np.ndarray, quantity: bool) -> float | None:
    """A value such as -999 that lies far outside all the others. For a `quantity`, 999 too."""
    finite = numbers[np.isfinite(numbers)]
    for end in (finite.min(initial=0), finite.max(initial=0) * quantity):
        rest = finite[finite != end]
        if not (re.fullmatch(r"-9{2,}\.0|9{3,}\.0", str(end)) and len(rest) and np.ptp(rest)):
            continue
        if np.abs(rest - end).min() > 3 * np.ptp(rest) or end < 0 <= rest.min():
            return float(end)
    return None


def _classes(columns: Sequence[pd.Series], positive: str) -> tuple[list[str], list[np.ndarray]]:
    """The classes in order, each in its commonest spelling, and each file's class numbers."""
    counts, cased = values.count_levels(columns)
    order = sorted(counts, key=lambda level: (level.casefold(), level))
    numbers, words = values.numbers_and_words(pd.Series(order, dtype=object))
    if not words.any():
        order = [order[i] for i in np.argsort(numbers)]
    if positive and len(order) == 2:  # otherwise the number of classes is the fault
        place = values.codes(pd.Series([positive]), order, cased)[0]
        if place == len(order):
            raise InputError(f"positive = {positive!r} is not among the labels {order}.")
        order.append(order.pop(place))
    written: dict[str, str] = {}  # a level is 7 or True, where the file may say 007 or TRUE
    for column in columns:
        texts = values.spellings(column)[1].to_pylist()
        for level, text in zip(values.levels(column)[1], texts, strict=True):
            written.setdefault(level, text)
    codes = [values.codes(column, order, cased) for column in columns]
    return [written[level] for level in order], [np.where(c < 0, np.nan, c) for c in codes]
