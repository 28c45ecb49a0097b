"""Kriging among a row's nearest training rows, in a space that is learnt for the purpose."""

from typing import ClassVar, Self

import numpy as np
import torch
from pydantic import NonNegativeInt, PositiveInt
from torch import Tensor

from swapstack.learners.base import Learner
from swapstack.learners.networks import Inputs
from swapstack.learners.standalone import Classifier, Regressor
from swapstack.nn.inputs import OneHot
from swapstack.progress import say
from swapstack.stages.base import between
from swapstack.stages.cells import Cells
from swapstack.stages.neighbour_model import TRIAL_STEPS, NeighbourModel, Projection, passes_trial
from swapstack.stages.trial import trial_rows
from swapstack.table.table import Table
from swapstack.task.labels import Labels
from swapstack.task.mixing import is_weak, mix_weight

MAX_LEVELS = 8  # one-hot; target means stand for the rest
FEW_ROWS = 10_000  # below this, several spaces are cheap and worth averaging
JUDGED_ROWS = 4000
MANY_ROWS = 30_000  # above this, it must first earn its time in a trial


class Neighbours(Learner):
    bags: NonNegativeInt = 0  # 0 leaves it to the size of the table
    neighbours: PositiveInt = 32
    steps: NonNegativeInt = 200
    hidden: NonNegativeInt = 64

    uses_gpu = True
    search: ClassVar = {
        "neighbours": between(8, 64),
        "steps": between(50, 600),
        "hidden": [0, 64, 256],
    }

    def fit(self, table: Table, labels: Labels) -> Self:
        # Ranks tame outliers, and plain values keep a straight line straight. It gets both.
        own_columns = table.drop(table.added)
        self.ranked_ = Inputs(Cells(own_columns), table)
        self.plain_ = Cells(own_columns, "standard")
        self.one_hot_ = OneHot(self.ranked_.layout, MAX_LEVELS)
        inputs = self._inputs(table)
        self.projection_ = Projection(self._features, inputs)
        points = self._points(inputs)

        if len(table) > MANY_ROWS:
            brief = NeighbourModel(self.neighbours, "full", min(self.steps, TRIAL_STEPS))
            if not passes_trial(brief, points, table, labels, self.seed):
                say(f"{self.name} is cut short: in a trial it added little to small trees.")
                self.models_ = {brief: 1.0}  # with their weights
                return self

        # Among noisy labels a learnt space fits its own queries by heart. One that can only stretch
        # its axes does not, so it is used alone on a weak signal, and else mixed in.
        train, valid = labels.split(0)
        rigid = NeighbourModel(self.neighbours, "scale", self.steps // 4)
        rigid.fit(points, labels, self.seed, queries=train)
        rows = trial_rows(labels, JUDGED_ROWS)
        if is_weak(rigid.predict(points[rows], labels.inner[rows]), labels, rows):
            self.models_ = {rigid: 1.0}
            return self

        learnt = []
        for bag in range(self.bags or (2 if len(table) < FEW_ROWS else 1)):
            hidden = 0 if bag % 2 else self.hidden  # a linear space overfits less
            model = NeighbourModel(self.neighbours, "full", self.steps, hidden)
            learnt.append(model.fit(points, labels, self.seed + bag, queries=train))

        judged = points[valid], labels.inner[valid]
        by_learnt = np.mean([model.predict(*judged) for model in learnt], axis=0)
        weight = mix_weight(by_learnt, rigid.predict(*judged), labels, valid)
        self.models_ = dict.fromkeys(learnt, (1 - weight) / len(learnt)) | {rigid: weight}
        return self

    def predict(self, table: Table) -> np.ndarray:
        points = self._points(self._inputs(table))
        used = {model: weight for model, weight in self.models_.items() if weight > 0.02}
        return np.average([model.predict(points) for model in used], 0, list(used.values()))

    def report(self) -> dict[str, np.ndarray]:
        return {"curve": np.array(next(iter(self.models_)).curve)}

    def _inputs(self, table: Table) -> Tensor:
        ranked = self.ranked_(table, self.device)
        plain = self.plain_(table)[:, np.flatnonzero(self.ranked_.layout.continuous)]
        clipped = torch.from_numpy(np.nan_to_num(plain).clip(-4, 4))
        return torch.cat([ranked, clipped.to(ranked.device)], dim=1)

    def _features(self, inputs: Tensor) -> Tensor:
        cells, rest = inputs.tensor_split([len(self.plain_.layout.names)], dim=1)
        return torch.cat([self.one_hot_.to(inputs.device)(cells), rest], dim=1)

    def _points(self, inputs: Tensor) -> Tensor:
        points = self.projection_(self._features, inputs)
        self.one_hot_.cpu()
        return points


class NeighboursClassifier(Classifier, Neighbours):
    """Strong where like rows have like labels, and weak where the labels are mostly noise."""


class NeighboursRegressor(Regressor, Neighbours):
    """`NeighboursClassifier`'s method, for a numeric target."""
