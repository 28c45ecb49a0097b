"""Test rows beside the training rows: shuffled among them, in new groups, or in blocks."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from swapstack.guess.distance import Column, Split, excess, joined, short
from swapstack.guess.roles import named_like_code
from swapstack.table import values
from swapstack.table.drift import SIGNIFICANT
from swapstack.table.folds import INNER, WHOLE_ROW, deal, held_whole
from swapstack.table.spelling import is_respelt

FOLDS = 5
SUSPECTS = 8  # the most columns that folds are tried on
# How each column's gaps are compared: by their size, or only as new or not.
Scales = dict[Column, Callable[[np.ndarray], np.ndarray]]


class Candidate(NamedTuple):
    settings: dict[str, Any]
    fold: np.ndarray  # of each training row
    only_names: bool = False  # whether its column is the groups' names, and measures nothing


def nearest_folds(
    columns: list[Column], y: np.ndarray, train: pd.DataFrame, test: pd.DataFrame
) -> Split:
    """Try folds on each column where the test rows are further off than a random split's."""
    columns = [*columns, Column(WHOLE_ROW, joined(columns), len(train), "text")]
    far = {c: excess(c.distances(c.test_gaps()), c.distances(c.shuffled_gaps())) for c in columns}
    suspects = sorted((c for c in columns if far[c] > SIGNIFICANT), key=lambda c: -far[c])
    shuffled = Candidate({"kind": "stratified"}, _dealt(np.arange(len(train))))
    candidates = [shuffled]
    scales: Scales = {}
    for column in suspects:
        blocks = _blocks(column)
        own = _groups(column, y, train, test) + blocks
        if own and len(scales) < SUSPECTS:
            candidates += own
            scales[column] = column.distances if blocks else np.sign

    best = min(candidates, key=lambda candidate: _misfit(candidate, scales))
    if best is shuffled:
        return Split(best.settings, "no other folds lie nearer to the test split")
    column = next(column for column in scales if column.name == best.settings["by"])
    # Among a few groups, the name helps a model to set an odd one apart.
    useless = best.only_names and "new" not in best.settings and len(column.known) >= INNER
    return Split(best.settings, _evidence(column, best, shuffled), column.name if useless else "")


def _misfit(candidate: Candidate, scales: Scales) -> float:
    """Summed over the columns. In each, 0 is the test rows' distance and 1 is a random split's."""
    # A number that is constant in each group does nearly as well as the groups' names.
    misfit = -0.1 if candidate.only_names else 0.0
    for column, scale in scales.items():
        goal = scale(column.test_gaps()).mean()
        usual = scale(column.shuffled_gaps()).mean()
        found = scale(_gaps(column, candidate)).mean()
        misfit += abs(found - goal) / (goal - usual)
    return misfit


def _groups(
    column: Column, y: np.ndarray, train: pd.DataFrame, test: pd.DataFrame
) -> list[Candidate]:
    """Folds by values that repeat and are new, unless they are the old ones in another form."""
    repeated = np.mean(column.shuffled_gaps() == 0)
    if repeated < 0.02 or len(column.known) < (3 if column.ordered else 2):
        return []
    new = round(float(1 - np.mean(column.test_gaps() == 0) / repeated), 2)
    only_names = column.role in ("categorical", "code")
    if only_names:
        old, now = (values.count_levels([file[column.name]])[0] for file in (train, test))
        if is_respelt(old, now):
            return []
    if column.role in ("numeric", "ordinal"):
        if pd.Series(column.new).duplicated().mean() <= repeated / 20:
            return []  # the test's numbers only have more digits
        hinted = named_like_code(column.name) or column.effect(y) == "jumpy"
        only_names = column.whole and (hinted or column.continues())
        # A measurement of each group, such as a height, may equal another group's by chance.
        if not only_names:
            new = float(_lies_amid(column) and new > (0.3 if hinted else 0.8))
    if new < 0.03 or new * len(column.known) < 0.95:  # not even one whole group
        return []

    settings: dict[str, Any] = {"kind": "group", "by": column.name}
    if new < 0.97:
        settings["new"] = new
    group = column.index[column.is_train]
    whole = held_whole(group, settings.get("new", 1), np.random.default_rng(0))
    alone = len(column.values) + np.arange(len(group))
    group = np.where(whole & column.filled[column.is_train], group, alone)
    if len(np.unique(group)) < FOLDS:
        settings["count"] = len(np.unique(group))
    return [Candidate(settings, _dealt(group), only_names)]


def _blocks(column: Column) -> list[Candidate]:
    """A row in a block that is held out lies about a third of its length from the rest."""
    if not column.ordered or not (column.role == "date" or _lies_amid(column)):
        return []
    gap = np.median(column.test_gaps())
    if gap <= 1.5 * max(column.step, np.median(column.shuffled_gaps())):
        return []
    span = short(min(3 * gap, np.ptp(column.old) / (2 * FOLDS)), 2)
    block = np.nan_to_num(column.cells[column.is_train] // (span or np.inf))
    if len(np.unique(block)) < FOLDS:
        return []
    return [Candidate({"kind": "blocks", "by": column.name, "span": span}, _dealt(block))]


def _lies_amid(column: Column) -> bool:
    """Whether the test's numbers have the range of the training's."""
    low, high = np.quantile(column.old, [0.05, 0.95])
    spread = column.new.std() / (column.old.std() or 1)
    return bool(low <= np.median(column.new) <= high and 1 / 7 < spread < 2)


def _dealt(group: np.ndarray) -> np.ndarray:
    return deal(group, FOLDS, np.random.default_rng(0))


def _gaps(column: Column, candidate: Candidate) -> np.ndarray:
    """From the candidate's validation rows to their training rows."""
    fold = np.append(candidate.fold, np.full((~column.is_train).sum(), -1))
    gaps = [column.gaps(fold == k, (fold != k) & column.is_train) for k in range(FOLDS)]
    return np.concatenate(gaps)


def _evidence(column: Column, best: Candidate, shuffled: Candidate) -> str:
    by = column.name
    gaps = [column.test_gaps(), _gaps(column, shuffled), _gaps(column, best)]
    if best.settings["kind"] == "blocks":
        test, usual, chosen = (f"{short(np.median(own), 3):,}" for own in gaps)
        lead = f"the median gap in {by} to a training row is {test} for the test rows"
    else:
        test, usual, chosen = (f"{np.mean(own > 0):.0%}" for own in gaps)
        lead = f"{test} of the test rows " + ("are new" if by == WHOLE_ROW else f"have a new {by}")
    return f"{lead}; {usual} with shuffled folds, {chosen} with these"
