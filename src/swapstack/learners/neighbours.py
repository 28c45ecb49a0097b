"""Kriging among a row's nearest training rows, in a space that is learnt for the purpose."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from swapstack.learners.base import Classifier, Regressor, Supervised
from swapstack.learners.networks import Inputs
from swapstack.learners.settings import NeighboursSettings
from swapstack.nn.inputs import OneHot
from swapstack.stages import neighbours
from swapstack.stages.cells import Cells
from swapstack.stages.labels import Labels
from swapstack.table.table import Table

MAX_LEVELS = 8  # one-hot; target means stand for the rest
FEW_ROWS = 10_000  # below this, several spaces are cheap and worth averaging


@dataclass(kw_only=True, eq=False, repr=False)
class Neighbours(NeighboursSettings, Supervised):
    def _fit(self, table: Table, means: np.ndarray, labels: Labels, checkpoint: Any) -> None:
        # Ranks tame outliers, and plain values keep a straight line straight. It gets both.
        self.ranked_, self.plain_ = Inputs(Cells(table), means), Cells(table, "standard")
        self.one_hot_ = OneHot(self.ranked_.cells.layout, MAX_LEVELS)
        inputs = self._inputs(table, means)
        self.projection_ = neighbours.Projection(self._features, inputs)
        points, seed = self.projection_(self._features, inputs), self._seed()
        self.models_ = []
        for bag in range(self.bags or (2 if len(table) < FEW_ROWS else 1)):
            hidden = 0 if bag % 2 else self.hidden  # a linear space overfits less
            model = neighbours.Neighbours(self.neighbours, "full", self.steps, hidden)
            self.models_.append(model.fit(points, labels, seed + bag))
        self.one_hot_.cpu()
        self.report_ = {"curve": np.array(self.models_[0].curve)}

    def _predict(self, table: Table, means: np.ndarray) -> np.ndarray:
        points = self.projection_(self._features, self._inputs(table, means))
        self.one_hot_.cpu()
        return np.mean([model.predict(points) for model in self.models_], axis=0)

    def _inputs(self, table: Table, means: np.ndarray) -> Tensor:
        ranked = self.ranked_(table, means, self.device)
        plain = self.plain_(table)[:, np.flatnonzero(self.ranked_.cells.layout.continuous)]
        clipped = torch.from_numpy(np.nan_to_num(plain).clip(-4, 4))
        return torch.cat([ranked, clipped.to(ranked.device)], dim=1)

    def _features(self, inputs: Tensor) -> Tensor:
        cells, rest = inputs.tensor_split([len(self.plain_.layout.names)], dim=1)
        return torch.cat([self.one_hot_.to(inputs.device)(cells), rest], dim=1)

    def memory(self, table: Table, labelled: int, outputs: int) -> float:
        width = min(2 * len(table.schema.names), neighbours.MAX_WIDTH)
        return 2 * super().memory(table, labelled, outputs) + 16 * labelled * width + 60e6


class NeighboursClassifier(Neighbours, Classifier):
    """Strong where like rows have like labels, and weak where the labels are mostly noise."""


class NeighboursRegressor(Neighbours, Regressor):
    """`NeighboursClassifier`'s method, for a numeric target."""
