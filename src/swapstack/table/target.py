"""The targets and weights: from the user's cells to numbers."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from swapstack.config.settings import TaskKind
from swapstack.errors import InputError
from swapstack.table import values
from swapstack.table.read import Missing, markers, require
from swapstack.task.task import Target

MAX_CLASSES = 200


def fit_target(
    columns: Sequence[pd.Series], kind: TaskKind, positive: str = "", missing: Missing = ()
) -> tuple[Target, list[np.ndarray]]:
    """The target, and for each file its rows' class numbers or values: NaN without a label."""
    name, where = str(columns[0].name), values.where(columns[0])
    columns = [known_labels(column, missing, kind) for column in columns]
    if kind == "regression":
        classes, y = list[str](), [_finite(column, "a number to predict") for column in columns]
    else:
        classes, y = _classes(columns, positive if kind == "binary" else "")
    if not np.nanmax(y[0], initial=-np.inf) > np.nanmin(y[0], initial=np.inf):
        raise InputError(f"{where} has a single class or value, so there is nothing to learn.")
    if len(classes) > (2 if kind == "binary" else MAX_CLASSES):
        raise InputError(
            f"{where} has {len(classes)} classes ({', '.join(classes[:6])}): too many for a "
            f"{kind} task. Correct the labels, or the setting `task`."
        )
    return Target(name=name, classes=classes), y


def known_labels(column: pd.Series, missing: Missing, kind: str = "") -> pd.Series:
    """The column with an empty cell wherever it says that the label is unknown.

    Markers for all columns are for the features: -1 may well be a class.
    """
    name = str(column.name)
    own = missing.get(name) if isinstance(missing, dict) else None
    if own:
        column = column.mask(np.isin(values.keys(column), values.keys(pd.Series(own))))
    numbers, words = values.numbers_and_words(column, column.attrs.get("decimal", "."))
    unknown = np.isnan(numbers) & ~words
    if words.any():
        lower = column.astype(str).str.lower().to_numpy()
        others = len(set(lower[~unknown]))
        # Among words, None is a class. So is a frequent NA, unless there are two others.
        if kind != "regression" and (others < 2 or kind != "binary"):
            unknown &= lower != "none"
            if others != 2 and np.mean(lower == "na") > 0.05:
                unknown &= lower != "na"
    elif own is None and (sentinel := _sentinel(numbers, kind == "regression")):
        if f"{sentinel:.0f}" not in markers(missing, name):
            raise InputError(
                f"{values.where(column)} has {sentinel:.0f} in {(numbers == sentinel).sum():,} "
                "rows, far from its other values. If that means unknown, empty those cells, or "
                f"""leave the rows out with --set 'missing={{"{name}"=[{sentinel:.0f}]}}'. """
                "If it is real, give that list empty."
            )
        unknown |= numbers == sentinel
    return column.mask(unknown) if unknown.any() else column


def row_weights(frames: Sequence[pd.DataFrame], name: str) -> np.ndarray:
    """Extra rows without the column count as much as the average training row."""
    weights: list[np.ndarray] = []
    for frame in frames:
        if weights and name not in frame:
            weights.append(np.full(len(frame), weights[0].mean()))
            continue
        column = require(frame, name, "Correct the setting `weight`.")
        weights.append(_finite(column, "a weight"))
        unusable = ~(weights[-1] >= 0) | ~weights[-1].any()
        cure = "Give each row a weight of 0 or more, and some row more than 0."
        values.refuse(column, unusable, "has no usable weight in row {row}. " + cure)
    return np.concatenate(weights)


def _finite(column: pd.Series, what: str) -> np.ndarray:
    numbers, words = values.numbers_and_words(column, column.attrs.get("decimal", "."))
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
