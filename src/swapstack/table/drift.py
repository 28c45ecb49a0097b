"""Compare new rows with the training rows: measure the drift, and stop at a broken column."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from pydantic import BaseModel
from scipy.special import chdtrc

from swapstack.config.load import matches
from swapstack.config.settings import FoldSettings
from swapstack.errors import InputError
from swapstack.progress import say
from swapstack.table import values
from swapstack.table.table import Table

MIN_GROUPS = 10  # with fewer levels, new ones are likelier a respelling than new groups
MIN_CELLS = 10  # fewer cells are no evidence
QUANTILES = np.linspace(0, 1, 41)


class Profile(BaseModel):
    """A column of the training rows, in as much detail as checking new rows needs."""

    matters: bool  # whether it tells anything about the target
    filled: float  # the share of cells that are not missing
    quantiles: list[float] = []  # of the numbers other than 0, which is the same on any scale
    trends: bool = False  # whether later rows may go on where these end
    absent: list[int] = []  # the levels that no training row has
    familiar: float = 0.0  # the share of rows whose level another row has too


def fit_profiles(
    train: Table, y: np.ndarray, classes: bool, folds: FoldSettings
) -> dict[str, Profile]:
    """`y` is `(rows, targets)`, and holds class numbers if `classes`."""
    rows, schema = values.sample(np.arange(len(train))), train.schema
    outcomes = [target if classes else _bins(target, 4) for target in y[rows].T]
    outcomes = [np.unique(outcome, return_inverse=True)[1] for outcome in outcomes]
    profiles = {}
    for name, column in _columns(train):
        cells = column[rows]
        bins = cells + 1 if name in schema.levels else _bins(cells, 8)
        present = _present(cells)
        profile = profiles[name] = Profile(
            matters=any(_related(bins, outcome) for outcome in outcomes),
            filled=len(present) / len(cells),
            trends=folds.kind == "time",
        )
        origin = schema.origin(name)
        if origin == folds.by or schema.roles[origin] in ("date", "text"):
            continue  # new values are to be expected
        if name in schema.levels:
            counts = np.bincount(column + 1, minlength=len(schema.levels[name]) + 1)[1:]
            if not (folds.by and np.count_nonzero(counts) >= MIN_GROUPS):
                profile.absent = np.flatnonzero(counts == 0).tolist()
                profile.familiar = counts[counts > 1].sum() / max(1, counts.sum())
        elif len(numbers := _nonzero(present, schema.offsets.get(name, 0))) >= MIN_CELLS:
            profile.quantiles = np.quantile(numbers, QUANTILES, method="lower").tolist()
    return profiles


def check(profiles: dict[str, Profile], new: Table, source: str, allowed: Sequence[str]) -> None:
    """Refuse rows in which a column that matters is unlike itself in the training rows."""
    new, schema = new[values.sample(np.arange(len(new)))], new.schema
    for name, column in _columns(new):
        origin, profile, present = schema.origin(name), profiles[name], _present(column)
        expected = profile.filled * len(column)
        if expected >= MIN_CELLS and len(present) < expected / 20:
            fault = "is empty, or nearly"
        elif name in schema.levels:
            fault = _other_levels(profile, present, schema.levels[name])
        else:
            fault = _other_scale(profile, present, schema.offsets.get(name, 0))
        if not fault or any(matches(origin, pattern) for pattern in allowed):
            continue
        message = f"Column {origin!r} of {source} {fault}, unlike in the training rows."
        if profile.matters:
            raise InputError(
                f"{message} Write it as the training file does, or list it in columns.drop and "
                "train without it. If it names groups or times, make it folds.by. If the change "
                "is real, list it in allow_drift."
            )
        say(f"{message} By itself it tells nothing about the target.")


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


def continues(past: np.ndarray, future: np.ndarray) -> bool:
    """Whether numbers go on at much the same pace from where others end, as times do."""
    first, middle, last = np.quantile(past, [0, 0.5, 1])
    start, end = future.min(), future.max()
    near = start - last <= max(1, (last - first) / 2, abs(last) / 20)
    return bool(start >= middle and near and end - start <= 4 * max(1, last - first))


def _other_levels(profile: Profile, codes: np.ndarray, levels: list[str]) -> str:
    known = ~np.isin(codes, [*profile.absent, len(levels)])
    if profile.familiar < 0.5 or len(codes) < MIN_CELLS or known.mean() > profile.familiar / 4:
        return ""
    usual = next(level for code, level in enumerate(levels) if code not in profile.absent)
    return f"has other levels than {usual!r} and the like"


def _other_scale(profile: Profile, present: np.ndarray, offset: float) -> str:
    old, new = np.array(profile.quantiles), _nonzero(present, offset)
    if not len(old) or len(present) < 2 * MIN_CELLS:
        return ""
    if not profile.trends and np.ptp(present) == 0 and len(np.unique(old)) > 32:
        return "has a single value"
    if len(new) < MIN_CELLS:
        return ""
    was_flag = (old == 1).all() and not profile.trends
    if was_flag and np.sum(new != 1) > max(2 * MIN_CELLS, len(new) / 3):
        return "has other values than 0 and 1"
    if (profile.trends or not (new % 1).any()) and continues(old, new):
        return ""
    size, usual = np.median(np.abs(new)), np.median(np.abs(old))
    low, high = np.quantile(np.abs(old), [0.1, 0.9])
    resized = (size > max(5 * usual, high) or size < min(usual / 5, low)) and new.std() > 0
    in_tails = np.mean((new < old[1]) | (new > old[-2]))
    outside = np.mean((new < old[0]) | (new > old[-1]))
    if resized or (in_tails > 0.8 and outside > 0.5 and not profile.trends):
        return f"is on another scale (about {size:.4g} against {usual:.4g})"
    return ""


def _related(bins: np.ndarray, outcome: np.ndarray) -> bool:
    """A chi-squared test of independence."""
    bins, width = bins.clip(max=200), outcome.max() + 1
    seen = np.bincount(bins * width + outcome, minlength=(bins.max() + 1) * width)
    seen = seen.reshape(-1, width)
    seen = seen[seen.any(1)]
    expected = np.outer(seen.sum(1), seen.sum(0)) / seen.sum()
    freedom = (len(seen) - 1) * (width - 1)
    return bool(freedom and chdtrc(freedom, ((seen - expected) ** 2 / expected).sum()) < 0.01)


def _columns(table: Table) -> Iterator[tuple[str, np.ndarray]]:
    return zip(table.schema.names, [*table.numbers.T, *table.codes.T], strict=True)


def _present(cells: np.ndarray) -> np.ndarray:
    return cells[~np.isnan(cells) if cells.dtype.kind == "f" else cells >= 0]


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
