"""Test rows beside the training rows: shuffled among them, in new groups, or in blocks."""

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


class Candidate(NamedTuple):
    settings: dict[str, Any]
    group: np.ndarray  # training rows of one group share a fold
    only_names: bool = False  # whether its column is the groups' names, and measures nothing


def nearest_folds(
    columns: list[Column], y: np.ndarray, train: pd.DataFrame, test: pd.DataFrame
) -> Split:
    """Try folds on each column where the test rows are further off than a random split's."""
    columns = [*columns, Column(WHOLE_ROW, joined(columns), len(train), "text")]
    far = {c: excess(c.distances(c.test_gaps()), c.distances(c.shuffled_gaps())) for c in columns}
    suspects = sorted((c for c in columns if far[c] > SIGNIFICANT), key=lambda c: -far[c])
    candidates = [Candidate({"kind": "stratified"}, np.arange(len(train)))]
    # How each column's gaps are compared: by their size, or only as new or not.
    scales: dict[Column, Any] = {}
    for column in suspects:
        blocks = _blocks(column)
        own = _groups(column, y, train, test) + blocks
        if own and len(scales) < SUSPECTS:
            candidates += own
            scales[column] = column.distances if blocks else np.sign
    found = [_gaps(list(scales), candidate.group) for candidate in candidates]

    # In each column, 0 is the test rows' distance and 1 is a random split's. A number that is
    # constant in each group does nearly as well as the groups' names, so names get a lead.
    misfit = np.array([-0.1 * candidate.only_names for candidate in candidates])
    for column, scale in scales.items():
        goal, usual = scale(column.test_gaps()).mean(), scale(column.shuffled_gaps()).mean()
        misfit += [abs(scale(gaps[column]).mean() - goal) / (goal - usual) for gaps in found]
    best = misfit.argmin()
    settings, _, only_names = candidates[best]
    if "by" not in settings:
        return Split(settings, "no other folds lie nearer to the test split")
    column = next(column for column in scales if column.name == settings["by"])
    reason = _evidence(settings, column.test_gaps(), found[0][column], found[best][column])
    # Among a few groups, the name helps a model to set an odd one apart.
    useless = only_names and "new" not in settings and len(column.known) >= INNER
    return Split(settings, reason, column.name if useless else "")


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
        possible = not is_respelt(old, now)
    elif column.role in ("numeric", "ordinal"):
        hinted = named_like_code(column.name) or column.effect(y) == "jumpy"
        only_names = column.whole and (hinted or column.continues())
        # A measurement of each group, such as a height, may equal another group's by chance.
        if not only_names:
            new = float(_lies_amid(column) and new > (0.3 if hinted else 0.8))
        possible = pd.Series(column.new).duplicated().mean() > repeated / 20
    else:
        possible = True
    if not possible or new < 0.03 or new * len(column.known) < 0.95:  # not one whole group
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
    return [Candidate(settings, group, only_names)]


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
    return [Candidate({"kind": "blocks", "by": column.name, "span": span}, block)]


def _lies_amid(column: Column) -> bool:
    """Whether the test's numbers have the range of the training's."""
    low, high = np.quantile(column.old, [0.05, 0.95])
    spread = column.new.std() / (column.old.std() or 1)
    return bool(low <= np.median(column.new) <= high and 1 / 7 < spread < 2)


def _gaps(columns: list[Column], group: np.ndarray) -> dict[Column, np.ndarray]:
    """From the validation rows of these groups' folds to their training rows."""
    fold = deal(group, FOLDS, np.random.default_rng(0))
    found = {}
    for column in columns:
        own = np.append(fold, np.full((~column.is_train).sum(), -1))
        gaps = [column.gaps(own == k, (own != k) & column.is_train) for k in range(FOLDS)]
        found[column] = np.concatenate(gaps)
    return found


def _evidence(settings: dict[str, Any], *gaps: np.ndarray) -> str:
    by = settings["by"]
    if settings["kind"] == "blocks":
        test, shuffled, chosen = (f"{short(np.median(own), 3):,}" for own in gaps)
        lead = f"the median gap in {by} to a training row is {test} for the test rows"
    else:
        test, shuffled, chosen = (f"{np.mean(own > 0):.0%}" for own in gaps)
        lead = f"{test} of the test rows " + ("are new" if by == WHOLE_ROW else f"have a new {by}")
    return f"{lead}; {shuffled} with shuffled folds, {chosen} with these"
