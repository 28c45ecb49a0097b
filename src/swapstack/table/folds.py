"""The folds that all learners share, and the inner folds that keep their choices honest."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from swapstack.config.settings import FoldSettings
from swapstack.errors import InputError
from swapstack.progress import say
from swapstack.table import dates, own_folds, values
from swapstack.table.read import require

INNER = 10
WHOLE_ROW = "*"  # as folds.by: rows that agree in every feature make a group


@dataclass(frozen=True)
class Folds:
    """Every array has an entry for each labelled row: the training rows, then the extra rows."""

    fold: np.ndarray  # the fold that scores the row, or -1 for none
    names: list[str]
    time: np.ndarray | None  # days for dates, and NaN if unknown; None unless folds are in time
    trains: np.ndarray  # (folds, rows) whether the fold may learn from the row
    group: np.ndarray  # rows of one group share an inner fold
    extra: np.ndarray  # whether the row is only there to be trained on

    @property
    def in_time(self) -> bool:
        return self.time is not None

    def train_rows(self, k: int | None) -> np.ndarray:
        """The rows that fold `k` may learn from. With None, all of them."""
        return np.arange(len(self.fold)) if k is None else np.flatnonzero(self.trains[k])

    def inner(self, rows: np.ndarray, seed: int) -> np.ndarray:
        """Inner folds from 0 to 9. Fold 0, which stops training, has no extra rows."""
        random, group, extra = np.random.default_rng(seed), self.group[rows], self.extra[rows]
        if len(np.unique(group[~extra])) < 2:
            group = np.arange(len(group))
        inner = np.empty(len(group), np.int64)
        inner[~extra] = deal(group[~extra], INNER, random)
        inner[extra] = 1 + deal(group[extra], INNER - 1, random)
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
    random, count, n = np.random.default_rng(settings.seed), settings.count, len(ids)
    rows, names = sum(map(len, frames)), [str(k) for k in range(count)]
    strata = np.unique(y, axis=0, return_inverse=True)[1].ravel() if y.shape[1] > 1 else y[:, 0]
    group, time = np.arange(rows), np.zeros(rows)
    if settings.by == WHOLE_ROW:
        group[:n] = np.unique(values.row_keys(frames[0], features), return_inverse=True)[1]
    elif settings.by:
        require(frames[0], settings.by, "Correct the setting folds.by.")
        by = [frame.get(settings.by, pd.Series(np.nan, frame.index)) for frame in frames]
        if settings.kind == "time":
            time = np.concatenate(dates.moments(by, date_format))
        else:  # a row that names no group is one by itself
            keys = np.concatenate([values.keys(column) for column in by])
            group = np.where(keys == 0, rows + group, np.unique(keys, return_inverse=True)[1])

    if settings.splitter:
        labelled = np.ones(n, bool) if labelled is None else labelled
        groups = group[:n] if settings.by else None
        if settings.by in frames[0] and not frames[0][settings.by].hasnans:
            groups = np.asarray(frames[0][settings.by])
        fold, own, in_time = own_folds.from_splitter(
            settings.splitter, frames[0], y, groups, labelled
        )
        if in_time and settings.kind != "time":  # the order of the folds, then of the rows
            time = np.append(np.argsort(np.argsort(fold, kind="stable")), np.full(rows - n, np.nan))
        fold, extra = np.append(fold, np.full(rows - n, -1)), np.arange(rows) >= n
        trains = np.pad(own, [(0, 0), (0, rows - n)], constant_values=True)
        _bar_copies(trains, fold, extra, frames, features)
        for k, allowed in enumerate(trains):
            allowed[extra] &= ~np.isin(group[extra], group[fold == k])
        names = [str(k) for k in range(len(trains))]
        return Folds(fold, names, time if in_time else None, trains, group, extra)
    if settings.file:
        fold, names = own_folds.from_file(Path(settings.file), ids)
    elif settings.kind == "time":
        # Equal shares of the rows, in order of time. The first is only trained on, as fold -1.
        earlier = pd.Series(time[:n]).rank(method="min").fillna(1) - 1
        period = earlier * (count + 1) // np.isfinite(time[:n]).sum()
        fold = np.unique(period, return_inverse=True)[1] - 1
        names = names[: fold.max() + 1]
    elif settings.kind == "group":
        fold = deal(group[:n], count, random, strata)
    else:  # shuffled in order of id, so that the order of the file's rows changes nothing
        place = random.permutation(n)[_ranks(ids)]
        if settings.kind == "stratified":
            place = np.argsort(np.lexsort((place, strata)))
        fold = place % count
    if fold.max() + 1 < max(2, len(names)):
        raise InputError(
            f"The rows make only {fold.max() + 1} folds by {settings.by or 'row'!r}. "
            "Lower folds.count to that, if it is 2 or more, or choose other folds."
        )

    fold = np.append(fold, np.full(rows - n, -1))
    extra = fold < 0 if settings.file else np.arange(rows) >= n
    if settings.kind == "time":
        fold, names, trains = _in_time(fold, names, time, extra, settings.by)
        if len(np.unique(time)) >= 50:  # neighbours in time resemble each other, as a group does
            blocks = pd.Series(time).rank(method="min", pct=True, na_option="top") * 200
            group = blocks.to_numpy(np.int64)
    else:
        trains = np.array([fold != k for k in range(len(names))])
    if extra.any():
        _bar_copies(trains, fold, extra, frames, features)
        if settings.kind == "group":
            for k, allowed in enumerate(trains):
                allowed[extra] &= ~np.isin(group[extra], group[fold == k])
    if (trains & ~extra).sum(1).min() < 2:
        raise InputError("A fold has under 2 rows to train on. Choose other folds.")
    return Folds(fold, names, time if settings.kind == "time" else None, trains, group, extra)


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


def _in_time(
    fold: np.ndarray, names: list[str], time: np.ndarray, extra: np.ndarray, by: str
) -> tuple[np.ndarray, list[str], np.ndarray]:
    """Put the folds in order of time. Each learns only from rows before its first."""
    if undated := (np.isnan(time) & ~extra).sum():
        say(f"{undated:,} rows have no {by!r}. They are not scored, and no fold trains on them.")
    fold = np.where(np.isnan(time), -1, fold)
    spans = pd.Series(time[fold >= 0]).groupby(fold[fold >= 0]).agg(["min", "max"])
    spans = spans.sort_values("min")
    if (spans["max"].to_numpy()[:-1] > spans["min"].to_numpy()[1:]).any():
        raise InputError(
            f"The folds of the folds file overlap in {by!r}, so they would train on the future. "
            'Give each fold its own period, or set folds.kind = "plain" and folds.by = "".'
        )
    starts = spans["min"][[((time < start) & ~extra).any() for start in spans["min"]]]
    if starts.empty:
        raise InputError(f"No fold has earlier rows to train on. Check the column {by!r}.")
    trains = np.array([(time < start) | (np.isnan(time) & extra) for start in starts])
    return starts.index.get_indexer(fold), [names[k] for k in starts.index], trains


def _bar_copies(
    trains: np.ndarray,
    fold: np.ndarray,
    extra: np.ndarray,
    frames: Sequence[pd.DataFrame],
    features: Sequence[str],
) -> None:
    """An extra row may not train a fold that scores its twin, in the columns that they share."""
    start, scored_by = 0, fold[: len(frames[0])]
    for frame in frames:
        rows = start + np.flatnonzero(extra[start : start + len(frame)])
        if len(rows):
            shared = [name for name in features if name in frame and frame[name].notna().any()]
            keys = pd.Series(values.row_keys(frame, shared)[rows - start])
            scored = values.row_keys(frames[0], shared)
            for k, allowed in enumerate(trains):
                allowed[rows] &= ~keys.isin(scored[scored_by == k]).to_numpy()
        start += len(frame)


def _ranks(ids: pd.Index) -> np.ndarray:
    """Each id's place in order, where 9 comes before 10."""
    texts = pa.array(ids, pa.string())
    table = pa.table({"length": pc.utf8_length(texts), "text": texts})
    return np.argsort(pc.sort_indices(table, [(n, "ascending") for n in table.column_names]))
