"""The folds that all learners share, and the inner folds that keep their choices honest."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from swapstack.config.settings import FoldSettings
from swapstack.errors import InputError
from swapstack.table import dates, forward, own_folds, twins, values
from swapstack.table.read import ID_PART, require

INNER = 10
WHOLE_ROW = "*"  # as folds.by: rows that agree in every feature make a group


@dataclass(frozen=True)
class Folds:
    """Every array has an entry for each labelled row: the training rows, then the extra rows."""

    fold: np.ndarray  # the fold that scores the row, or -1 for none
    names: list[str]
    time: np.ndarray | None  # days for dates, and NaN if unknown; None unless folds are in time
    trains: np.ndarray  # (folds, rows) whether the fold may learn from the row
    group: np.ndarray  # rows of one group, or one block of time, share an inner fold
    extra: np.ndarray  # whether the row is only there to be trained on

    @property
    def in_time(self) -> bool:
        return self.time is not None

    def train_rows(self, k: int | None) -> np.ndarray:
        """The rows that fold `k` may learn from. With None, all of them."""
        return np.arange(len(self.fold)) if k is None else np.flatnonzero(self.trains[k])

    def inner(self, rows: np.ndarray, seed: int) -> np.ndarray:
        """Inner folds from 0 to 9. Fold 0, where the first bag stops early, has no extra rows."""
        random = np.random.default_rng(seed)
        group, extra = self.group[rows], self.extra[rows]
        # Among a few groups, early stopping would follow the luck of one.
        if len(np.unique(group[~extra])) < INNER:
            group = np.arange(len(group))
        inner = np.empty(len(group), np.int64)
        inner[~extra] = deal(group[~extra], INNER, random)
        inner[extra] = 1 + deal(group[extra], INNER - 1, random)
        if self.in_time:  # the latest rows are the most useful, so the first bags train on them
            latest = inner[~extra][group[~extra].argmax()]
            inner[~extra] = (inner[~extra] - latest - 1) % (inner[~extra].max() + 1)
        return inner


def make_folds(
    settings: FoldSettings,
    frames: Sequence[pd.DataFrame],
    ids: pd.Index,
    y: np.ndarray,
    features: Sequence[str],
    date_format: str = "",
    labelled: np.ndarray | None = None,
) -> Folds:
    """`frames` holds the training rows, then each extra file. `y` is `(training rows, targets)`.

    `labelled` says which rows of the training file these are, if some had no label.
    """
    group = _groups(settings, frames, features, date_format)
    if settings.splitter:
        folds = _by_splitter(settings, frames, y, group, labelled, date_format)
    elif settings.kind == "time":
        folds = _in_time(settings, frames, ids, date_format)
    else:
        folds = _side_by_side(settings, ids, y, group)

    if folds.extra.any():
        twins.keep_out(folds.trains, folds.fold, folds.extra, frames, features)
        for k, allowed in enumerate(folds.trains):
            allowed[folds.extra] &= ~np.isin(group[folds.extra], group[folds.fold == k])
    if (folds.trains & ~folds.extra).sum(axis=1).min() < 2:
        raise InputError("A fold has under 2 rows to train on. Choose other folds.")
    return folds


def columns_in(by: str) -> list[str]:
    """The columns that `folds.by` names: one, or several as in "{shop}_{item}"."""
    return re.findall(ID_PART, by) or [by]


def _groups(
    settings: FoldSettings, frames: Sequence[pd.DataFrame], features: Sequence[str], form: str
) -> np.ndarray:
    """A number that the rows of one group or block share. Any other row has its own."""
    group = np.arange(sum(map(len, frames)))
    if not settings.by or settings.kind == "time":
        return group
    if settings.kind == "blocks":
        keys = values.keys(pd.Series(dates.clock(_by(settings.by, frames), form) // settings.span))
    elif settings.by in frames[0]:
        keys = _keys([settings.by], frames)
    else:
        keys = _keys(features if settings.by == WHOLE_ROW else columns_in(settings.by), frames)
    numbers = np.unique(keys, return_inverse=True)[1]

    # Groups are drawn until they have the share `new` of the training rows. The rest are shuffled.
    names, sizes = np.unique(numbers[: len(frames[0])], return_counts=True)
    order = np.random.default_rng(settings.seed).permutation(len(names))
    middles = np.cumsum(sizes[order]) - sizes[order] / 2
    shuffled = names[order[middles > settings.new * len(frames[0])]]
    return np.where((keys == 0) | np.isin(numbers, shuffled), len(group) + group, numbers)


def _side_by_side(settings: FoldSettings, ids: pd.Index, y: np.ndarray, group: np.ndarray) -> Folds:
    """Each fold trains on all the others."""
    random = np.random.default_rng(settings.seed)
    names = [str(k) for k in range(settings.count)]
    strata = np.unique(y, axis=0, return_inverse=True)[1].ravel() if y.shape[1] > 1 else y[:, 0]
    fold = np.full(len(group), -1)
    if settings.file:
        fold[: len(ids)], names = own_folds.from_file(Path(settings.file), ids)
    elif settings.by:
        fold[: len(ids)] = deal(group[: len(ids)], settings.count, random, strata)
    else:  # shuffled in order of id, so that the order of the file's rows changes nothing
        place = random.permutation(len(ids))[_ranks(ids)]
        if settings.kind == "stratified":
            place = np.argsort(np.lexsort((place, strata)))
        fold[: len(ids)] = place % settings.count
    if fold.max() + 1 < len(names):
        raise InputError(
            f"The rows make only {fold.max() + 1} folds by {settings.by or 'row'!r}. "
            "Lower folds.count to that, if it is 2 or more, or choose other folds."
        )
    trains = np.array([fold != k for k in range(len(names))])
    return Folds(fold, names, None, trains, group, fold < 0)


def _in_time(
    settings: FoldSettings, frames: Sequence[pd.DataFrame], ids: pd.Index, date_format: str
) -> Folds:
    n = len(ids)
    time = order = dates.clock(_by(settings.by, frames), date_format)
    if settings.series:
        order = forward.steps_in_series(time, _keys(settings.series, frames), n)
    gap = forward.possible_gap(order[:n], settings.horizon, settings.gap)

    fold, names = np.full(len(time), -1), None
    extra = np.arange(len(time)) >= n
    if settings.file:
        fold[:n], names = own_folds.from_file(Path(settings.file), ids)
        forward.refuse_overlap(fold, order, settings.by)
    elif settings.horizon:
        random = np.random.default_rng(settings.seed)
        fold[:n] = forward.last_periods(order[:n], settings.horizon, gap, settings.count, random)
    else:
        fold[:n] = forward.equal_periods(order[:n], settings.count)
    fold, kept, trains = forward.in_order(fold, order, gap, extra, settings.by)
    names = [names[k] if names else str(place) for place, k in enumerate(kept)]
    blocks = forward.inner_blocks(order, settings.horizon + 2 * settings.gap)
    return Folds(fold, names, time, trains, blocks, extra)


def _by_splitter(
    settings: FoldSettings,
    frames: Sequence[pd.DataFrame],
    y: np.ndarray,
    group: np.ndarray,
    labelled: np.ndarray | None,
    date_format: str,
) -> Folds:
    train, added = frames[0], len(group) - len(y)
    groups = group[: len(y)] if settings.by else None
    if settings.by in train and not train[settings.by].hasnans:
        groups = np.asarray(train[settings.by])
    labelled = np.ones(len(y), bool) if labelled is None else labelled
    fold, trains, in_time = own_folds.from_splitter(settings.splitter, train, y, groups, labelled)

    time = None
    if in_time and settings.kind == "time" and settings.by:
        time = dates.clock(_by(settings.by, frames), date_format)
    elif in_time:  # the order of the folds, then of the rows
        time = np.append(np.argsort(np.argsort(fold, kind="stable")), np.full(added, np.nan))
    if time is not None:
        group = forward.inner_blocks(time, 0)
    fold = np.append(fold, np.full(added, -1))
    trains = np.pad(trains, [(0, 0), (0, added)], constant_values=True)
    names = [str(k) for k in range(len(trains))]
    return Folds(fold, names, time, trains, group, np.arange(len(fold)) >= len(y))


def _by(name: str, frames: Sequence[pd.DataFrame]) -> list[pd.Series]:
    """A column of each file. An extra file may lack it."""
    require(frames[0], name, "Correct the settings of the folds.")
    return [frame.get(name, frames[0][name][:0].reindex(frame.index)) for frame in frames]


def _keys(names: Sequence[str], frames: Sequence[pd.DataFrame]) -> np.ndarray:
    """A hash that the rows of all the files share if they agree in these columns."""
    files = zip(*(_by(name, frames) for name in names), strict=True)
    return np.concatenate([values.row_keys(pd.concat(own, axis=1), names) for own in files])


def deal(
    group: np.ndarray, count: int, random: np.random.Generator, y: np.ndarray | None = None
) -> np.ndarray:
    """Each row's fold. Groups stay whole, and the folds are even in size and in `y`.

    StratifiedGroupKFold does the same, but takes minutes on many groups, and only classes.
    """
    _, group, sizes = np.unique(group, return_inverse=True, return_counts=True)
    strata = np.zeros(len(group), int) if y is None else np.unique(y, return_inverse=True)[1]
    if strata.max(initial=0) >= 20:
        strata = strata * 10 // (strata.max() + 1)
    totals = np.bincount(strata, minlength=1)
    mean = np.bincount(group, strata) / sizes
    order = np.lexsort((random.permutation(len(sizes)), mean, -sizes))
    largest, rest = np.split(order, [min(500, (sizes > 1).sum())])

    # Each of the largest groups goes to the fold with the fewest rows, above all of its classes.
    mix = np.bincount(group * len(totals) + strata, minlength=len(sizes) * len(totals))
    mix = mix.reshape(len(sizes), len(totals))
    fold, load = np.empty(len(sizes), np.int64), np.zeros((count, len(totals)))
    for g in largest:
        fold[g] = np.argmin(load @ (mix[g] / totals.clip(1) + sizes[g] / len(group)))
        load[fold[g]] += mix[g]
    # The other groups are dealt like cards. A fold with more room gets its turn more often.
    if len(rest):
        room = (len(group) / count - load.sum(1)).clip(0)
        turns = np.ceil(room / room.sum() * len(rest)).astype(int)
        when = np.concatenate([np.arange(n) / max(n, 1) for n in turns])
        queue = np.repeat(np.arange(count), turns)[np.argsort(when, kind="stable")]
        fold[rest] = queue[: len(rest)]
    return fold[group]


def _ranks(ids: pd.Index) -> np.ndarray:
    """Each id's place in order, where 9 comes before 10."""
    texts = pa.array(ids, pa.string())
    table = pa.table({"length": pc.utf8_length(texts), "text": texts})
    return np.argsort(pc.sort_indices(table, [(n, "ascending") for n in table.column_names]))
