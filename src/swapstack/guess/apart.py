"""Test rows beside the training rows: shuffled among them, in new groups, or in blocks."""

from contextlib import suppress
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from swapstack.config.settings import FoldSettings
from swapstack.errors import InputError
from swapstack.guess.column import Column, Split, joined, keys_among, short
from swapstack.guess.roles import effect, named_like_code, named_like_group
from swapstack.table import values
from swapstack.table.distance import SIGNIFICANT, UNIT, excess, gaps, is_filled, size_factor
from swapstack.table.folds import INNER, WHOLE_ROW, make_folds
from swapstack.table.spelling import FEW, is_respelt

FOLDS = 5
SUSPECTS = 8  # the most columns that folds are tried on


class Candidate(NamedTuple):
    column: Column
    settings: dict[str, Any]
    only_names: bool = False  # whether its column is the groups' names, and measures nothing


def nearest_folds(
    columns: list[Column], y: np.ndarray, train: pd.DataFrame, test: pd.DataFrame
) -> Split:
    """Of the folds that the columns suggest, those whose gaps come nearest to the test rows'."""
    n = len(train)
    candidates = _candidates(columns, y, train, test)
    if not candidates:
        keys = keys_among([column for column in columns if _remoteness(column) < SIGNIFICANT])
        paired = [_pair(a, b) for a, b in combinations(keys, 2)]
        # A shift between known values makes a few pairs new too.
        candidates = [
            c for c in _candidates(paired, y, train, test) if c.settings.get("new", 1) > 0.2
        ]
    candidates += _candidates([Column(WHOLE_ROW, joined(columns), n)], y, train, test)

    # Where blocks are tried, the size of a column's gaps counts. Elsewhere a value is new or not.
    by_size = {candidate.column: "span" in candidate.settings for candidate in candidates}
    best = Split({"kind": "stratified"}, "no other folds lie nearer to the test split")
    least = float(len(by_size))  # the misfit of shuffled folds
    ids = pd.RangeIndex(n)
    for column, settings, only_names in candidates:
        with suppress(InputError):  # too few groups or blocks
            features = [column.name for column in columns]
            fold = make_folds(FoldSettings(**settings), [train], ids, y[:, None], features).fold
            misfit = sum(_misfit(own, fold, by_size[own]) for own in by_size)
            # A number that is constant in each group does nearly as well as the groups' names.
            misfit -= 0.1 if only_names else 0.0
            if misfit < least:
                # Among a few groups, the name helps a model to set an odd one apart.
                useless = only_names and "new" not in settings and len(column.known) >= INNER
                reason = _evidence(column, fold, "span" in settings)
                best, least = Split(settings, reason, column.name if useless else ""), misfit
    return best


def _pair(a: Column, b: Column) -> Column:
    cells = np.where(is_filled(a.cells) & is_filled(b.cells), joined([a, b]), -1)
    return Column(f"{{{a.name}}}_{{{b.name}}}", cells, len(a.train))


def _candidates(
    columns: list[Column], y: np.ndarray, train: pd.DataFrame, test: pd.DataFrame
) -> list[Candidate]:
    """For the columns in which the test rows are further off than a random split leaves them."""
    suspects = [column for column in columns if _remoteness(column) > SIGNIFICANT]
    suspects.sort(key=_remoteness, reverse=True)
    found = [_groups(column, y, train, test) + _blocks(column) for column in suspects]
    found = [own for own in found if own][:SUSPECTS]
    return [candidate for own in found for candidate in own]


def _remoteness(column: Column) -> float:
    return excess(_in_steps(column, column.test_gaps), _in_steps(column, column.shuffled_gaps))


def _in_steps(column: Column, gaps: np.ndarray) -> np.ndarray:
    """On a log scale, so that columns compare and no outlier rules."""
    return np.log2(1 + (gaps / column.step).clip(max=1e9))


def _fold_gaps(column: Column, fold: np.ndarray) -> np.ndarray:
    cells = column.train
    return np.concatenate([gaps(cells[fold == k], cells[fold != k]) for k in range(fold.max() + 1)])


def _misfit(column: Column, fold: np.ndarray, by_size: bool) -> float:
    """0 if the folds' gaps are the test rows', and 1 if they are a random split's."""
    goal, usual, found = (
        np.mean(_in_steps(column, own) if by_size else own > 0)
        for own in (column.test_gaps, column.shuffled_gaps, _fold_gaps(column, fold))
    )
    return float(abs(found - goal) / (goal - usual))


def _groups(
    column: Column, y: np.ndarray, train: pd.DataFrame, test: pd.DataFrame
) -> list[Candidate]:
    """Folds by values that repeat and are new, unless they are the old ones in another form."""
    name = column.name
    repeated = np.mean(column.shuffled_gaps == 0)
    if repeated < 0.02 or len(column.known) < (3 if column.ordered else 2):
        return []
    new = round(float(1 - np.mean(column.test_gaps == 0) / repeated), 2)
    only_names = column.role in ("categorical", "code")
    if only_names:
        old, now = (values.count_levels([file[name]])[0] for file in (train, test))
        if is_respelt(old, now, named_like_group(name)):
            return []
    if column.role in ("numeric", "ordinal"):
        if pd.Series(column.new).duplicated().mean() <= repeated / 20:
            return []  # the test's numbers only have more digits
        hinted = (
            named_like_code(name) or named_like_group(name) or effect(column.train, y) == "jumpy"
        )
        only_names = column.whole and (hinted or column.continues())
        # A measurement of each group, such as a height, may equal another group's by chance.
        if not only_names:
            new = float(
                (_lies_amid(column) or _are_few_names(column)) and new > (0.3 if hinted else 0.8)
            )
    if new < 0.03 or new * len(column.known) < 0.95:  # not even one whole group
        return []

    settings: dict[str, Any] = {"kind": "group", "by": name}
    if new < 0.97:
        settings["new"] = new
    elif len(column.known) < FOLDS:
        settings["count"] = len(column.known)
    return [Candidate(column, settings, only_names)]


def _blocks(column: Column) -> list[Candidate]:
    """A row in a block that is held out lies about a third of its length from the rest."""
    if not column.ordered or len(column.known) <= FEW:
        return []
    if column.role != "date" and not _lies_amid(column):
        return []
    gap = np.median(column.test_gaps)
    span = short(min(3 * gap, np.ptp(column.old) / (2 * FOLDS)), 2)
    if gap <= 1.5 * max(column.step, np.median(column.shuffled_gaps)):
        return []
    return [Candidate(column, {"kind": "blocks", "by": column.name, "span": span})]


def _lies_amid(column: Column) -> bool:
    """Whether the test's numbers have the range of the training's."""
    low, high = np.quantile(column.old, [0.05, 0.95])
    spread = column.new.std() / (column.old.std() or 1)
    return bool(low <= np.median(column.new) <= high and 1 / 7 < spread < 2)


def _are_few_names(column: Column) -> bool:
    """A few whole numbers show no range. They may be names, unless they are in other units."""
    old, new = column.known, np.unique(column.new)
    if len(old) > FEW or not column.whole or not new.any():
        return False
    is_linear = len(new) == len(old) and np.corrcoef(old, new)[0, 1] > 0.9999
    return not is_linear and size_factor(new, old) < UNIT


def _evidence(column: Column, fold: np.ndarray, by_size: bool) -> str:
    by = column.name
    found = [column.test_gaps, column.shuffled_gaps, _fold_gaps(column, fold)]
    if by_size:
        test, usual, chosen = (f"{short(np.median(own), 3):,}" for own in found)
        lead = f"the median gap in {by} to a training row is {test} for the test rows"
    else:
        test, usual, chosen = (f"{np.mean(own > 0):.0%}" for own in found)
        lead = f"{test} of the test rows " + ("are new" if by == WHOLE_ROW else f"have a new {by}")
    return f"{lead}; {usual} with shuffled folds, {chosen} with these"
