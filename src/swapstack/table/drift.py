"""Compare new rows with the training rows: stop at a broken column, and tell of a real shift."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from pydantic import BaseModel
from scipy.special import chdtrc

from swapstack.config.load import matches
from swapstack.config.settings import FoldSettings
from swapstack.errors import InputError
from swapstack.progress import say
from swapstack.table import values
from swapstack.table.folds import Folds
from swapstack.table.read import Sheet
from swapstack.table.schema import Schema
from swapstack.table.spelling import is_respelt
from swapstack.table.table import Table

MIN_CELLS = 10  # fewer cells are no evidence
SIGNIFICANT = 4  # standard errors: a table has many columns, and none may pass by luck
SHIFT = 0.05  # a share of the rows: this many more unlike the training rows can move a score
UNIT = 7  # a change of unit multiplies by 10, 12, 60 or more; real data seldom moves so far


class Profile(BaseModel):
    """A column of the training rows, and how far validation rows get from their training rows."""

    matters: bool = True  # whether models depend on it
    rows: int = 10**9
    filled: float  # the share of cells that are not missing
    least_filled: float = 1.0  # the same, in the validation rows where it is least
    familiar: float = 0.0  # the least share of validation rows of a known level, or in range
    trends: bool = False  # whether it moves with the time or the groups that make the folds
    absent: list[int] = []  # the levels that no training row has
    limits: list[float] = []  # the least and the greatest number
    two_valued: bool = False
    quantiles: list[float] = []  # of the numbers other than 0, which is the same on any scale
    ties: float = np.finfo(float).max  # how many rows share a typical row's number


class Change(NamedTuple):
    what: str
    broken: bool = True  # or else it may be real


def fit_profiles(train: Table, folds: Folds, settings: FoldSettings) -> dict[str, Profile]:
    rows, schema = values.sample(np.arange(len(train))), train.schema
    part, splits = _validations(folds, rows, settings)
    profiles = {}
    for name, column in _columns(train):
        cells, origin = column[rows], schema.origin(name)
        filled = _filled(cells)
        profile = Profile(rows=len(train), filled=filled.mean())
        profile.least_filled = min(filled[valid].mean() for valid, _ in splits)
        profiles[name] = profile
        role = schema.roles[origin]
        is_code = role == "code" and name != origin
        if origin == settings.by or role in ("date", "text") or is_code or not filled.any():
            continue  # new values are to be expected
        profile.familiar = min(_familiar(cells[valid], cells[past]) for valid, past in splits)
        profile.trends = bool(settings.by) and _explained(cells, part) > 0.25
        if name in schema.levels:
            counts = np.bincount(column + 1, minlength=len(schema.levels[name]) + 1)[1:]
            profile.absent = np.flatnonzero(counts == 0).tolist()
            if not settings.by:  # all the rows know more levels than the sample does
                profile.familiar = counts[counts > 1].sum() / counts.sum()
            continue
        offset = schema.offsets.get(name, 0)
        profile.limits = [float(np.nanmin(column)) + offset, float(np.nanmax(column)) + offset]
        counts = np.unique(cells[filled], return_counts=True)[1]
        profile.two_valued = len(counts) == 2
        profile.trends |= bool(np.all(np.diff(cells) > 0))  # it counts the rows
        profile.ties = 1 + (counts @ counts / counts.sum() - 1) * len(train) / len(rows)
        nonzero = _nonzero(cells[filled], offset)
        if len(nonzero) >= MIN_CELLS:
            profile.quantiles = np.quantile(
                nonzero, np.linspace(0, 1, 101), method="lower"
            ).tolist()
    return profiles


def _validations(
    folds: Folds, rows: np.ndarray, settings: FoldSettings
) -> tuple[np.ndarray, list[tuple[np.ndarray, np.ndarray]]]:
    """Each row's part; and for each part, its validation rows and their training rows.

    In time, the parts are periods as long as the horizon, from all of the past but its start.
    """
    if folds.time is None:
        part = folds.fold[rows]
        return part, [(part == k, part != k) for k in np.unique(part)]
    block = folds.group[rows]
    shortest = np.mean(folds.fold[rows] == folds.fold.max())
    part = (block - block.max()) / (block.max() + 1) // -np.clip(shortest, 0.05, 1 / 3)
    parts = np.unique(part)
    return part, [(part == k, part > k) for k in parts[: max(1, len(parts) - 1)]]


def _familiar(valid: np.ndarray, train: np.ndarray) -> float:
    valid, train = _present(valid), _present(train)
    if not len(valid) or not len(train):
        return 1.0
    if valid.dtype.kind == "f":
        return float(np.mean((valid >= train.min()) & (valid <= train.max())))
    return float(np.isin(valid, train).mean())


def _explained(cells: np.ndarray, part: np.ndarray) -> float:
    """The share of the variance of the cells' ranks that lies between the parts."""
    ranks = pd.Series(cells).rank().dropna()
    means = ranks.groupby(part[ranks.index]).transform("mean")
    return float(means.var() / ranks.var()) if ranks.var() > 0 else 0.0


def find_what_matters(
    profiles: dict[str, Profile], train: Table, y: np.ndarray, classes: bool
) -> None:
    """Mark the columns that tell of the target, alone or with others in a small LightGBM."""
    import lightgbm  # slow to import, and `init` seldom needs it

    rows = values.sample(np.arange(len(train)), int(np.clip(5e5 / len(profiles), 2000, 10_000)))
    X = np.column_stack([train.numbers[rows], train.codes[rows]]).astype(np.float32)
    noise = np.random.default_rng(0).random((len(X), 15), np.float32)
    bins = [_bins(cells, 8) for cells in X.T]
    outcomes = pd.get_dummies(y[rows, 0]) if classes else pd.DataFrame(y[rows]).rank()
    parameters = {"num_leaves": 12, "max_bin": 31, "learning_rate": 0.15, "min_data_in_leaf": 5}
    matters = np.zeros(len(bins), bool)
    for target in outcomes.std().nlargest(4).index:
        outcome = outcomes[target].to_numpy(float)
        dataset = lightgbm.Dataset(np.hstack([X, noise]), outcome)
        model = lightgbm.train(parameters | {"verbosity": -1, "num_threads": 1}, dataset, 40)
        gains, by_chance = np.split(model.feature_importance("gain"), [len(bins)])
        matters |= gains > max(2 * by_chance.max(), 0.002 * gains.sum())
        for i, own in enumerate(bins):  # trees pass over a column that another can replace
            chance = chdtrc(max(1, len(np.unique(own)) - 1), len(X) * _explained(outcome, own))
            matters[i] |= chance < 0.001
    for name, found in zip(train.schema.names, matters, strict=True):
        profiles[name].matters = bool(found)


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
    sample, schema = new[values.sample(np.arange(len(new)))], new.schema
    # The rows of one school or one day have columns that are constant, and others that are empty.
    constant = [
        name
        for name, cells in _columns(sample)
        if _filled(cells).all() and not np.ptp(cells) and not profiles[name].two_valued
    ]
    changes = {}
    for name, cells in _columns(sample):
        profile, present = profiles[name], _present(cells)
        narrow = bool(set(constant) - {name})
        if name in schema.levels:
            change = _other_levels(profile, present, name, schema, frame)
        else:
            numbers = present.astype(np.float64) + schema.offsets.get(name, 0)
            change = _other_numbers(profile, numbers, narrow, len(new) if batch else np.inf)
        found = [_emptier(profile, _filled(cells), narrow and batch), change]
        if any(found):
            changes[name] = max(filter(None, found), key=lambda change: change.broken)
    return changes


def _emptier(profile: Profile, filled: np.ndarray, narrow: bool) -> Change | None:
    usual = min(profile.filled, profile.least_filled)
    if usual * len(filled) < MIN_CELLS or not _falls(filled, usual, profile.rows, 2 * SHIFT):
        return None
    broken = filled.mean() < max(usual - 0.5, usual / 20) and not (narrow and profile.filled < 1)
    return Change(f"is empty in {1 - filled.mean():.0%} of the rows", broken)


def _other_levels(
    profile: Profile, codes: np.ndarray, name: str, schema: Schema, frame: pd.DataFrame
) -> Change | None:
    levels = schema.levels[name]
    known = ~np.isin(codes, [*profile.absent, len(levels)])
    if known.all() or not profile.familiar:
        return None
    counts = dict(zip(levels, schema.counts[name], strict=True))
    for code in profile.absent:
        del counts[levels[code]]
    if name in frame and profile.familiar > 0.5:
        old = {level.casefold(): rows for level, rows in counts.items()}
        new = values.count_levels([values.sample(frame[name])])[0]
        new = {level.casefold(): rows for level, rows in new.items()}
        if is_respelt(old, new) and not (profile.trends and len(new.keys() - old.keys()) == 1):
            return Change(f"has other levels than {next(iter(counts))!r} and the like")
    if _falls(known, profile.familiar, profile.rows):
        return Change(f"has new levels in {1 - known.mean():.0%} of the rows", broken=False)
    return None


def _other_numbers(
    profile: Profile, numbers: np.ndarray, narrow: bool, batch_rows: float
) -> Change | None:
    if not profile.quantiles or not len(numbers):
        return None
    old, new = np.array(profile.quantiles), numbers[numbers != 0]
    low, high = profile.limits or (min(0, old[0]), max(0, old[-1]))
    beyond = np.maximum(low - numbers, numbers - high) / ((high - low) or 1)
    inside = beyond < 1e-6
    # Under shuffled folds too, later weeks or new customers' numbers may go on from the last.
    gap = numbers.min() - high
    counts_on = not (numbers % 1).any() and 0 <= gap <= max(1, (high - low) / 10)
    trends = profile.trends or (counts_on and not (profile.two_valued and inside.any()))
    if profile.two_valued and not trends:
        at_limits = np.isclose(numbers, low), np.isclose(numbers, high)
        if np.mean(at_limits[0] | at_limits[1]) < 0.8 and not all(map(np.any, at_limits)):
            return Change(f"has other values than {low:g} and {high:g}")
    if not np.ptp(numbers) and len(numbers) > max(20, 10 * profile.ties) and not narrow:
        return Change("has a single value")
    if len(new) >= MIN_CELLS:
        size, usual = np.median(np.abs(new)), np.median(np.abs(old))
        share = np.mean(np.abs(old) > size)
        tail = min(share, 1 - share)  # of the training rows, beyond the new rows' typical size
        factor = max(size / usual, usual / size)
        resized = (
            factor > UNIT and tail < 0.1 and (not tail or tail * profile.rows < batch_rows / 3)
        )
        moved = inside.mean() < 0.2
        if trends:  # it may go on from where it was, or start a new cycle
            resized = resized and factor > UNIT**2 and not inside.all()
            moved = np.median(beyond) > 4
        if resized or moved:
            return Change(f"is on another scale (about {size:.4g} against {usual:.4g})")
    if _falls(inside, profile.familiar, profile.rows):
        return Change(f"is out of the training range in {1 - inside.mean():.0%} of the rows", False)
    return None


def _falls(found: np.ndarray, usual: float, rows: int, least: float = SHIFT) -> bool:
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
    for (name, old), (_, new) in zip(_columns(train), _columns(test), strict=True):
        if len(new):
            both = np.concatenate([old, new])
            # Levels are numbered by frequency, so all but the 50 commonest share a bin.
            bins = both.clip(max=50) + 1 if name in train.schema.levels else _bins(both, 10)
            a, b = (np.bincount(x, minlength=52) / len(x) for x in np.split(bins, [len(old)]))
            gaps = (1 - len(_present(cells)) / len(cells) for cells in (old, new))
            found.append((name, min(1.0, np.abs(a - b).sum() / 2), *gaps))
    frame = pd.DataFrame(found, columns=["column", "drift", "missing_train", "missing_test"])
    return frame.sort_values("drift", ascending=False, kind="stable", ignore_index=True)


def _columns(table: Table) -> Iterator[tuple[str, np.ndarray]]:
    return zip(table.schema.names, [*table.numbers.T, *table.codes.T], strict=True)


def _filled(cells: np.ndarray) -> np.ndarray:
    return ~np.isnan(cells) if cells.dtype.kind == "f" else cells >= 0


def _present(cells: np.ndarray) -> np.ndarray:
    return cells[_filled(cells)]


def _nonzero(present: np.ndarray, offset: float) -> np.ndarray:
    numbers = present.astype(np.float64) + offset
    return numbers[numbers != 0]


def _bins(numbers: np.ndarray, count: int) -> np.ndarray:
    """Each number's quantile. A popular value has a bin of its own, and missing cells have 0."""
    if not len(ordered := np.sort(numbers[~np.isnan(numbers)])):
        return np.zeros(len(numbers), int)
    edges = ordered[np.arange(1, count) * len(ordered) // count]
    popular = edges[1:][edges[1:] == edges[:-1]]
    bins = 1 + np.searchsorted(edges, numbers, "right") - np.isin(numbers, popular)
    return np.where(np.isnan(numbers), 0, bins)
