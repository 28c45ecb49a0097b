"""Compare new rows with the training rows: stop at a broken column, and tell of a real shift."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from swapstack.config.load import matches
from swapstack.errors import InputError
from swapstack.progress import say
from swapstack.table import values
from swapstack.table.profiles import (
    MIN_CELLS,
    Profile,
    columns_of,
    is_filled,
    present_cells,
    quantile_bins,
)
from swapstack.table.read import Sheet
from swapstack.table.schema import Schema
from swapstack.table.spelling import is_respelt
from swapstack.table.table import Table

SIGNIFICANT = 4  # standard errors: a table has many columns, and none may pass by luck
SHIFT = 0.05  # a share of the rows: this many more unlike the training rows can move a score
UNIT = 5  # a change of unit multiplies by 10, 12, 60 or more; real data seldom moves so far


class Change(NamedTuple):
    what: str
    broken: bool = True  # or else it may be real


def check(
    profiles: dict[str, Profile],
    new: Table,
    sheet: Sheet,
    allowed: Sequence[str],
    batch: bool = False,
) -> None:
    """Stop at a broken column that models depend on. A `batch` may be any narrow choice of rows."""
    shifts = []
    for name, change in compare(profiles, new, sheet.frame, batch).items():
        origin = new.schema.origin(name)
        if any(matches(origin, pattern) for pattern in allowed):
            continue
        message = f"Column {origin!r} of {sheet.source} {change.what}, unlike in the training rows."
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
            f"The score will not hold on {sheet.source}, which differs from the training rows more "
            f"than any validation rows do: {'; '.join(shifts[:5])}."
        )


def compare(
    profiles: dict[str, Profile], new: Table, frame: pd.DataFrame, batch: bool = False
) -> dict[str, Change]:
    """The columns in which `new`, read from `frame`, is further off than any validation rows."""
    schema = new.schema
    columns = dict(columns_of(new[values.sample(np.arange(len(new)))]))
    varying = [name for name in columns if profiles[name].ties < profiles[name].rows / 2]
    constant = {name for name in varying if _is_constant(columns[name])}
    changes = {}
    for name, cells in columns.items():
        profile, present = profiles[name], present_cells(cells)
        # In the rows of one school or one day, many columns are constant, and some may be empty.
        narrow = bool(constant - {name})
        found = [_emptier(profile, is_filled(cells), narrow, batch)]
        if name in schema.levels:
            found.append(_other_levels(profile, present, name, schema, frame))
        elif profile.quantiles and len(present):
            numbers = present.astype(np.float64) + schema.offsets.get(name, 0)
            found.append(_other_values(profile, numbers, narrow))
            found.append(_other_scale(profile, numbers, narrow, len(new) if batch else np.inf))
        if any(found):
            changes[name] = max(filter(None, found), key=lambda change: change.broken)
    return changes


def _emptier(profile: Profile, filled: np.ndarray, narrow: bool, batch: bool) -> Change | None:
    usual = min(profile.filled, profile.least_filled)
    if usual * len(filled) < MIN_CELLS or not _falls(filled, usual, profile.rows, 2 * SHIFT):
        return None
    far_emptier = filled.mean() < max(usual - 0.5, usual / 20)
    gaps = (1 - profile.filled) * profile.rows  # a batch may be a few of the rows that have one
    by_choice = batch and gaps > 0 and (narrow or len(filled) <= min(100, gaps))
    return Change(f"is empty in {1 - filled.mean():.0%} of the rows", far_emptier and not by_choice)


def _other_levels(
    profile: Profile, codes: np.ndarray, name: str, schema: Schema, frame: pd.DataFrame
) -> Change | None:
    levels = schema.levels[name]
    known = ~np.isin(codes, [*profile.absent, len(levels)])
    if known.all() or not profile.familiar:
        return None
    if name in frame and profile.familiar > 0.5:
        seen = np.delete(np.arange(len(levels)), np.array(profile.absent, int))
        old = {levels[code]: schema.counts[name][code] for code in seen}
        new = values.count_levels([values.sample(frame[name])])[0]
        if is_respelt(old, new, profile.trends):
            return Change(f"has other levels than {levels[seen[0]]!r} and the like")
    return _unfamiliar(profile, known, "has new levels")


def _other_values(profile: Profile, numbers: np.ndarray, narrow: bool) -> Change | None:
    if profile.two_valued and not profile.trends:
        low, high = profile.limits
        is_low, is_high = np.isclose(numbers, low), np.isclose(numbers, high)
        replaced = np.mean(is_low | is_high) < 0.8 and not (is_low.any() and is_high.any())
        next_year = _counts_on(profile, numbers) and not is_high.any() and high > 2
        if replaced and not next_year:
            return Change(f"has other values than {low:g} and {high:g}")
    if _is_constant(numbers) and len(numbers) > max(20, 10 * profile.ties) and not narrow:
        return Change("has a single value")
    return None


def _other_scale(
    profile: Profile, numbers: np.ndarray, narrow: bool, batch_rows: float
) -> Change | None:
    low, high = _limits(profile)
    beyond = np.maximum(low - numbers, numbers - high) / ((high - low) or 1)  # in ranges
    inside = beyond < 1e-6
    shift = _unfamiliar(profile, inside, "is out of the training range")
    if np.count_nonzero(numbers) < MIN_CELLS:
        return shift

    # A season moves some of the values. A change of unit moves the small and the large alike.
    old = np.abs(profile.quantiles)
    usual = np.quantile(old, [0.1, 0.5, 0.9])
    sizes = np.quantile(np.abs(numbers[numbers != 0]), [0.1, 0.5, 0.9])
    factor = max(min(sizes / usual), min(usual / sizes))

    # A time or a group moves all of its rows together, so it may move them much further.
    if profile.trends or _counts_on(profile, numbers) or (narrow and _is_constant(numbers)):
        broken = np.median(beyond) > 4 or (factor > 10 * UNIT and not inside.all())
    else:
        tail = min(np.mean(old >= sizes[1]), np.mean(old <= sizes[1]))
        may_be_chosen = batch_rows < 3 * tail * profile.rows  # as the dearest items are
        broken = inside.mean() < 0.2 or (factor > UNIT and not may_be_chosen)
    if broken:
        return Change(f"is on another scale (about {sizes[1]:.4g} against {usual[1]:.4g})")
    return shift


def _counts_on(profile: Profile, numbers: np.ndarray) -> bool:
    """Whether whole numbers go on from the last, as later weeks or new customers' numbers do."""
    low, high = _limits(profile)
    return not (numbers % 1).any() and bool(0 <= numbers.min() - high <= max(1, (high - low) / 10))


def _limits(profile: Profile) -> list[float]:
    return profile.limits or [min(0, profile.quantiles[0]), max(0, profile.quantiles[-1])]


def _is_constant(cells: np.ndarray) -> bool:
    return bool(is_filled(cells).all() and (cells == cells[0]).all())


def _unfamiliar(profile: Profile, familiar: np.ndarray, what: str) -> Change | None:
    if _falls(familiar, profile.familiar, profile.rows, 0.5 if profile.trends else SHIFT):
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
    for (name, old), (_, new) in zip(columns_of(train), columns_of(test), strict=True):
        if len(new):
            both = np.concatenate([old, new])
            # Levels are numbered by frequency, so all but the 50 commonest share a bin.
            bins = both.clip(max=50) + 1 if name in train.schema.levels else quantile_bins(both, 10)
            a, b = (np.bincount(x, minlength=52) / len(x) for x in np.split(bins, [len(old)]))
            gaps = (1 - len(present_cells(cells)) / len(cells) for cells in (old, new))
            found.append((name, min(1.0, np.abs(a - b).sum() / 2), *gaps))
    frame = pd.DataFrame(found, columns=["column", "drift", "missing_train", "missing_test"])
    return frame.sort_values("drift", ascending=False, kind="stable", ignore_index=True)
