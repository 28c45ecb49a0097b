"""Out-of-fold and test predictions: all that blending and comparing need."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd

from swapstack import files
from swapstack.errors import InputError
from swapstack.table.submission import to_csv
from swapstack.task.task import Task

if TYPE_CHECKING:
    from swapstack.table.dataset import Dataset

Members = Mapping[str, np.ndarray]  # by name, each (rows, outputs)
CHUNK_ROWS = 50_000


@dataclass(frozen=True)
class Predictions:
    """Of the training rows, without extra rows, and of the test rows. All on the user's scale."""

    task: Task
    ids: pd.Index
    y: np.ndarray  # (rows, targets)
    weight: np.ndarray | None
    fold: np.ndarray  # (rows,), a place in `fold_names`; -1 for a row that is never scored
    fold_names: list[str]
    test_ids: pd.Index
    oof: Members  # NaN where `fold` is -1
    test: Members
    source: str = ""  # the run folder or file that they were read from, if any
    in_time: bool = False  # whether the folds go forward in time

    @classmethod
    def of(cls, dataset: "Dataset", oof: Members = {}, test: Members = {}) -> Self:
        """`oof` may go on into the dataset's extra rows, which are never scored."""
        rows = slice(len(dataset.train_ids))
        return cls(
            task=dataset.task,
            ids=dataset.train_ids,
            y=dataset.y[rows],
            weight=None if dataset.weight is None else dataset.weight[rows],
            fold=dataset.folds.fold[rows],
            fold_names=dataset.folds.names,
            test_ids=dataset.test_ids,
            oof=take(oof, rows),
            test=test,
            in_time=dataset.folds.in_time,
        )

    @property
    def scored(self) -> np.ndarray:
        return np.flatnonzero(self.fold >= 0)

    def valid_rows(self, k: int) -> np.ndarray:
        return np.flatnonzero(self.fold == k)

    def weight_of(self, rows: np.ndarray) -> np.ndarray | None:
        return None if self.weight is None else self.weight[rows]

    def score(self, oof: np.ndarray, rows: np.ndarray) -> float:
        return self.task.score(self.y[rows], oof[rows], self.weight_of(rows))

    def folds_hash(self) -> str:
        """The same for the same folds, whatever their names and the order of the rows."""
        hashes = pd.util.hash_array(self.ids.to_numpy(object), categorize=False)
        sums = sorted(hashes[self.valid_rows(k)].sum() for k in range(len(self.fold_names)))
        return hashlib.sha256(np.array(sums).tobytes()).hexdigest()[:16]

    def renamed(self, names: Mapping[str, str]) -> Self:
        """Only the members that are keys of `names`, each under its new name."""
        oof = {new: self.oof[old] for old, new in names.items()}
        test = {new: self.test[old] for old, new in names.items()}
        return replace(self, oof=oof, test=test)

    def in_order_of(self, base: "Predictions") -> Self:
        """With the training rows in the order of `base`, which must have the same targets."""
        same_task = (self.task.kind, self.task.targets) == (base.task.kind, base.task.targets)
        if not same_task or len(self.ids) != len(base.ids):
            raise InputError(
                f"{self.source} has {self._describe()}, but {base.source} has "
                f"{base._describe()}. Leave one out."
            )
        rows = rows_of(base.ids, self.ids, self.source)
        return replace(
            self,
            ids=base.ids,
            y=self.y[rows],
            weight=base.weight,
            fold=self.fold[rows],
            oof=take(self.oof, rows),
        )

    def _describe(self) -> str:
        targets = [f"{t.name} {t.classes[:6] or ''}".strip() for t in self.task.targets]
        return f"{len(self.ids):,} rows and the {self.task.kind} target {', '.join(targets)}"


def take(members: Members, rows: np.ndarray | slice) -> Members:
    return {name: predictions[rows] for name, predictions in members.items()}


def rows_of(ids: pd.Index, among: pd.Index, source: object) -> np.ndarray | slice:
    """Where each of `ids` is among those of `source`."""
    if among.equals(ids):
        return slice(None)
    if among.has_duplicates:
        repeated = among[among.duplicated()][0]
        raise InputError(f"{source} repeats the id {repeated!r}. Remove that row.")
    rows = among.get_indexer(ids)
    absent = ids[rows < 0]
    if len(absent):
        raise InputError(
            f"{source} lacks {len(absent)} ids, such as {absent[0]!r}. "
            "Every member needs predictions for the same rows."
        )
    return rows


def write_tables(folder: Path, p: Predictions) -> None:
    """oof.csv and test.csv. The numbers keep every digit."""
    known = {p.ids.name: p.ids}
    for name, target, y in zip(target_columns(p.task), p.task.targets, p.y.T, strict=True):
        known[name] = np.array(target.classes, object)[y.astype(int)] if target.classes else y
    known["fold"] = np.array([*p.fold_names, None], object)[p.fold]
    if p.weight is not None:
        known["weight"] = p.weight
    _write(folder / "oof.csv", known | _columns(p.task, p.oof), len(p.ids))
    test = {p.test_ids.name: p.test_ids} | _columns(p.task, p.test)
    _write(folder / "test.csv", test, len(p.test_ids))


def target_columns(task: Task) -> list[str]:
    return task.columns("target") if len(task.targets) > 1 else ["target"]


def _columns(task: Task, members: Members) -> dict[str, np.ndarray]:
    columns: dict[str, np.ndarray] = {}
    for name, predictions in members.items():
        columns.update(zip(task.columns(name), predictions.T, strict=True))
    return columns


def _write(path: Path, columns: dict[str, np.ndarray], rows: int) -> None:
    with files.atomic(path) as file:
        for start in range(0, max(rows, 1), CHUNK_ROWS):
            chunk = {name: cells[start : start + CHUNK_ROWS] for name, cells in columns.items()}
            file.write(to_csv(pd.DataFrame(chunk), header=start == 0))
