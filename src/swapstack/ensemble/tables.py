"""Reading tables of predictions, such as oof.csv and test.csv: a run's own, or a teammate's."""

from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from swapstack.ensemble.predictions import target_columns
from swapstack.errors import InputError, suggest
from swapstack.table.read import read
from swapstack.table.submission import class_columns
from swapstack.table.values import numbers_and_words
from swapstack.task.task import Task


class PredictionFile:
    """A table with ids, predictions, and perhaps the columns `target`, `fold` and `weight`."""

    def __init__(self, path: Path, task: Task, frame: pd.DataFrame) -> None:
        """`frame` has the ids as its index."""
        self.path = path
        self.task = task
        self.frame = frame
        self.ids = frame.index

        # A submission calls its predictions by the target's name, and has no others.
        names = [str(name) for name in self.frame if name not in ("fold", "weight")]
        targets = [*target_columns(task), *(target.name for target in task.targets)]
        self.predicted = [name for name in names if name not in targets] or names

    @classmethod
    def read(cls, path: Path, task: Task, id_name: str) -> Self:
        labels = target_columns(task) if task.kind != "regression" else []
        frame = read(path, text=[id_name, "id", "fold", *labels], index=id_name)
        name = id_name if id_name in frame else "id"
        if name not in frame:
            raise InputError(
                f"{path} has no column {id_name!r}. Predictions are matched by id: add it."
            )
        frame.index = pd.Index(frame.pop(name).astype(str), name=id_name)
        return cls(path, task, frame)

    @classmethod
    def of_run(cls, path: Path, task: Task) -> Self:
        """A run's own file has the ids first. Its test.csv may have no rows."""
        try:
            top = pd.read_csv(path, nrows=1, index_col=0, dtype=str)
        except (OSError, ValueError):
            raise InputError(f"{path} is absent or damaged. Repeat the run to mend it.") from None
        return cls.read(path, task, top.index.name or "id") if len(top) else cls(path, task, top)

    def models(self) -> list[str]:
        """The models that have all their columns, named as in oof.csv."""
        ending = self._columns("")[0]
        found = [name.removesuffix(ending) for name in self.predicted if name.endswith(ending)]
        return [name for name in found if set(self._columns(name)) <= set(self.predicted)]

    def predictions(self, model: str = "") -> np.ndarray:
        """`(rows, outputs)` of one model, or else of the only one."""
        task = self.task
        if model:
            return self.numbers(self._columns(model))
        if task.outputs == 1 and len(self.predicted) == 1:
            return self.numbers(self.predicted)
        outputs = [column.removeprefix(":") for column in task.columns("")]
        order = class_columns(self.predicted, outputs) if task.outputs > 1 else {}
        if not order:
            raise InputError(
                f"{self.path}: which of {self.predicted} to blend? Set `column` in blend.outside."
            )
        return self.numbers(sorted(order, key=lambda name: order[name]))

    def numbers(self, names: list[str]) -> np.ndarray:
        """`(rows, names)`, with NaN for a cell that is no number."""
        absent = [name for name in names if name not in self.frame]
        if absent:
            hint = suggest(absent[0], self.frame)
            raise InputError(f"{self.path} has no column {absent[0]!r}.{hint}")
        return np.column_stack([numbers_and_words(self.frame[name])[0] for name in names])

    def y(self) -> np.ndarray | None:
        """The targets, if the file has them. An unknown class is NaN."""
        names = target_columns(self.task)
        if any(name not in self.frame or name in self.predicted for name in names):
            return None
        if self.task.kind == "regression":
            return self.numbers(names)
        pairs = zip(names, self.task.targets, strict=True)
        return np.column_stack([_class_numbers(self.frame[n], t.classes) for n, t in pairs])

    def fold_names(self) -> list[str]:
        names = {str(name) for name in self.frame["fold"].dropna().unique()} - {"", "-1"}
        return sorted(names, key=lambda name: (len(name), name))

    def fold(self, names: list[str]) -> np.ndarray:
        """Each row's place among the folds' `names`, or -1."""
        codes, written = pd.factorize(self.frame["fold"])
        places = pd.Index(names).get_indexer(written.astype(str))
        return np.append(places, -1)[codes]

    def _columns(self, model: str) -> list[str]:
        """As the reader spells a header: with single spaces."""
        return [" ".join(name.split()) for name in self.task.columns(model)]


def _class_numbers(labels: pd.Series, classes: list[str]) -> np.ndarray:
    """A class may be respelt, as 1.0 or True for 1. Its own spelling comes first."""
    known = {_plain(label): k for k, label in enumerate(classes)}
    known |= {label: k for k, label in enumerate(classes)}
    codes, written = pd.factorize(labels, use_na_sentinel=False)
    numbers = [known.get(label, known.get(_plain(label), np.nan)) for label in written]
    return np.array(numbers, float)[codes]


def _plain(label: object) -> object:
    text = str(label).strip().casefold()
    try:
        return float({"true": "1", "false": "0"}.get(text, text))
    except ValueError:
        return text
