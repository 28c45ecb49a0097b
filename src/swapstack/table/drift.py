"""Compare new rows with the training rows: stop at a broken column, and tell of a real shift."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from swapstack.config.load import matches
from swapstack.errors import InputError
from swapstack.progress import say
from swapstack.table import values
from swapstack.table.distance import (
    SIGNIFICANT,
    UNIT,
    gaps,
    is_familiar,
    is_filled,
    present,
    size_factor,
)
from swapstack.table.profiles import Profile, quantile_bins
from swapstack.table.spelling import is_respelt
from swapstack.table.table import Table

MIN_CELLS = 10  # fewer cells are no evidence
SHIFT = 0.05  # a share of the rows: this many more unlike the training rows can move a score


class Change(NamedTuple):
    what: str
    broken: bool = True  # or else it may be real


def report(
    changes: dict[str, Change],
    profiles: dict[str, Profile],
    new: Table,
    source: str,
    allowed: Sequence[str],
) -> None:
    """Stop at a broken column that models depend on, unless it is `allowed` to change."""
    shifts = []
    for name, change in changes.items():
        origin = new.schema.origin(name)
        if any(matches(origin, pattern) for pattern in allowed):
            continue
        message = f"Column {origin!r} of {source} {change.what}, unlike in the training rows."
        if change.broken and profiles[name].matters:
            raise InputError(
                f"{message} Write it as the training file does, or list it in columns.drop and "
                "train without it. If it names groups or times, make it folds.by. If the change "
                "is real, list it in allow_drift."
            )
        if change.broken:
            say(f"{message} It tells little about the target.")
        elif profiles[name].matters:
            shifts.append(f"{name!r} {change.what}")
    if shifts:
        say(
            f"The score will not hold on {source}, which differs from the training rows more "
            f"than any validation rows do: {'; '.join(shifts[:5])}."
        )


def compare(
    profiles: dict[str, Profile], new: Table, frame: pd.DataFrame, batch: bool = False
) -> dict[str, Change]:
    """The columns in which `new`, read from `frame`, is further off than any validation rows.

    A `batch` may be any narrow choice of rows.
    """
    schema, some = new.schema, new[values.sample(np.arange(len(new)))]
    varying = [name for name in schema.names if profiles[name].ties < profiles[name].rows / 2]
    constant = {name for name in varying if _is_constant(some.column(name))}
    changes = {}
    for name in schema.names:
        profile, cells = profiles[name], some.column(name)
        # In the rows of one school or one day, many columns are constant, and some may be empty.
        narrow = bool(constant - {name})
        found = [_emptier(profile, is_filled(cells), narrow, batch)]
        if profile.levels:
            found.append(_other_levels(profile, cells, schema.levels[name], frame.get(name)))
        elif len(profile.numbers) >= MIN_CELLS and is_filled(cells).any():
            offset = schema.offsets.get(name, 0)
            numbers = present(cells).astype(np.float64) + offset
            known = np.array(profile.numbers) + offset
            batch_rows = len(new) if batch else np.inf
            found.append(_other_numbers(profile, numbers, known, narrow, batch_rows))
        if any(found):
            changes[name] = max(filter(None, found), key=lambda change: change.broken)
    return changes


def _emptier(profile: Profile, filled: np.ndarray, narrow: bool, batch: bool) -> Change | None:
    usual = profile.filled
    if usual * len(filled) < MIN_CELLS or not _falls(filled, usual, profile.rows, 2 * SHIFT):
        return None
    far_emptier = filled.mean() < max(usual - 0.5, usual / 20)
    empty = (1 - usual) * profile.rows  # a batch may be a few of these rows
    by_choice = batch and empty > 0 and (narrow or len(filled) <= min(100, empty))
    return Change(f"is empty in {1 - filled.mean():.0%} of the rows", far_emptier and not by_choice)


def _other_levels(
    profile: Profile, codes: np.ndarray, levels: list[str], written: pd.Series | None
) -> Change | None:
    known = np.flatnonzero([level in profile.levels for level in levels])
    familiar = is_familiar(codes, known)
    if familiar.all():
        return None
    if written is not None and profile.familiar > 0.5:
        new = values.count_levels([values.sample(written)])[0]
        if is_respelt(profile.levels, new, profile.moves):
            return Change(f"has other levels than {levels[known[0]]!r} and the like")
    return _unfamiliar(profile, familiar, "has new levels")


def _other_numbers(
    profile: Profile, numbers: np.ndarray, known: np.ndarray, narrow: bool, batch_rows: float
) -> Change | None:
    low, high = known.min(), known.max()
    familiar = is_familiar(numbers, known)
    # Later years and new customers' numbers go on from the last. A flag that is now 2 does not.
    counts_on = 0 <= numbers.min() - high <= max(1, (high - low) / 10) and not (numbers % 1).any()
    moves = profile.moves or (counts_on and high > 2)
    is_replaced = familiar.mean() < 0.8 and not np.isin(known, numbers).all()
    if len(set(known)) == 2 and is_replaced and not moves:
        return Change(f"has other values than {low:g} and {high:g}")
    if _is_constant(numbers) and len(numbers) > max(20, 10 * profile.ties) and not narrow:
        return Change("has a single value")
    shift = _unfamiliar(profile, familiar, "is out of the training range")
    if len(numbers) < MIN_CELLS:
        return shift

    factor = size_factor(numbers, known) if np.count_nonzero(numbers) >= MIN_CELLS else 1
    old = np.abs(known[known != 0])
    size = np.median(np.abs(numbers[numbers != 0])) if numbers.any() else 0
    # A time or a group moves all of its rows together, so it may move them much further.
    if moves or counts_on or (narrow and _is_constant(numbers)):
        is_remote = np.median(gaps(numbers, known)) > 4 * (high - low or 1)
        broken = is_remote or (factor > 10 * UNIT and not familiar.all())
    else:
        tail = min(np.mean(old >= size), np.mean(old <= size))
        may_be_chosen = batch_rows < 3 * tail * profile.rows  # as the dearest items are
        broken = familiar.mean() < 0.2 or (factor > UNIT and not may_be_chosen)
    if broken:
        return Change(f"is on another scale (about {size:.4g} against {np.median(old):.4g})")
    return shift


def _is_constant(cells: np.ndarray) -> bool:
    return bool(is_filled(cells).all() and (cells == cells[0]).all())


def _unfamiliar(profile: Profile, familiar: np.ndarray, what: str) -> Change | None:
    if _falls(familiar, profile.familiar, profile.rows, 0.5 if profile.moves else SHIFT):
        return Change(f"{what} in {1 - familiar.mean():.0%} of the rows", broken=False)
    return None


def _falls(found: np.ndarray, usual: float, rows: int, least: float) -> bool:
    """Whether the share of rows `found` is `least` below that of `rows` others, beyond chance."""
    share = found.mean()
    middle = (share + usual) / 2
    error = np.sqrt(middle * (1 - middle) * (1 / len(found) + 2 / rows))
    return bool(usual - share > max(least, SIGNIFICANT * error))


def measure(train: Table, test: Table) -> pd.DataFrame:
    """A row for each column. `drift` is 0 for equal distributions, and 1 for disjoint ones.

    It is the share of rows that would have to change their level, or their tenth of the values.
    """
    train, test = (table[values.sample(np.arange(len(table)))] for table in (train, test))
    found = []
    for name in train.schema.names if len(test) else []:
        old, new = train.column(name), test.column(name)
        both = np.concatenate([old, new])
        # Levels are numbered by frequency, so all but the 50 commonest share a bin.
        bins = both.clip(max=50) + 1 if name in train.schema.levels else quantile_bins(both, 10)
        a, b = (np.bincount(x, minlength=52) / len(x) for x in np.split(bins, [len(old)]))
        missing = [np.mean(~is_filled(cells)) for cells in (old, new)]
        found.append((name, min(1.0, np.abs(a - b).sum() / 2), *missing))
    frame = pd.DataFrame(found, columns=["column", "drift", "missing_train", "missing_test"])
    return frame.sort_values("drift", ascending=False, kind="stable", ignore_index=True)
