"""LightGBM on the autoencoder.

Hundreds of dense features drown the trees. So they get a few supervised summaries of those
features: what the row's nearest neighbours there say, or on a weak signal a ridge regression.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from swapstack.learners.autoencoder import DenoisingAutoencoder, pretrained
from swapstack.learners.base import Classifier, Regressor
from swapstack.learners.lightgbm import FEW_ROWS, LightGBM
from swapstack.learners.settings import DaeLightGBMSettings
from swapstack.learners.trees import Trees
from swapstack.nn.device import devices
from swapstack.stages.labels import Labels
from swapstack.stages.neighbours import Neighbours, Projection
from swapstack.stages.ridge import Ridge
from swapstack.table.table import Table

COMPONENTS = 64  # of the autoencoder's features


@dataclass(kw_only=True, eq=False, repr=False)
class DaeLightGBM(DaeLightGBMSettings, LightGBM):
    autoencoder: DenoisingAutoencoder | None = None

    def _fit(self, table: Table, means: np.ndarray, labels: Labels, checkpoint: Any) -> None:
        # Plain trees first: they show how strong the signal is, and stay in the mix.
        features = self.features_(table, means)
        self.model_, stop = self._fit_trees(features, labels), labels.split(0)[1]
        weak = labels.is_weak(self.model_(features[stop], bag=0), stop)

        summaries = self._fit_summaries(table, labels, use_neighbours=not weak)
        features, leader = np.hstack([features, summaries]), self.model_.leader
        levels, bags = self.features_.categorical, len(leader.boosters)
        trees = Trees.grow(features, levels, labels, leader.parameters, bags)
        self.model_.add(trees, features, labels)
        names = [*self.features_.names, *self.target_means_.names, *self.summary_.feature_names()]
        self.report_ = self.model_.report(names)

        # On a smooth target, trees only roughen what the neighbours say.
        self.share_ = 0.0
        if isinstance(self.summary_, Neighbours):
            kriged = summaries[stop, : labels.outputs]
            self.share_ = labels.share(self.model_(features[stop], bag=0), kriged, stop, doubt=2)

    def _fit_summaries(self, table: Table, labels: Labels, use_neighbours: bool) -> np.ndarray:
        self.autoencoder_ = pretrained(self.autoencoder, table, self.device)
        cells = self._cells(table)
        self.projection_ = Projection(self.autoencoder_.features, cells, COMPONENTS)
        points = self._points(cells)
        self.summary_: Ridge | Neighbours = Ridge()
        if use_neighbours and self.neighbours:
            # On few rows a learnt space would flatter the training rows, and mislead the trees.
            metric = "none" if len(table) < FEW_ROWS else "scale"
            self.summary_ = Neighbours(self.neighbours, metric, self.steps)
        return self.summary_.fit(points, labels, self._seed()).features(points, labels.inner)

    def _predict(self, table: Table, means: np.ndarray) -> np.ndarray:
        summaries = self.summary_.features(self._points(self._cells(table)))
        trees = self.model_(self.features_(table, means, summaries))
        return trees + self.share_ * (summaries[:, : trees.shape[1]] - trees)

    def _cells(self, table: Table) -> Tensor:
        return torch.from_numpy(self.autoencoder_.cells_(table)).to(devices(self.device)[0])

    def _points(self, cells: Tensor) -> Tensor:
        points = self.projection_(self.autoencoder_.features, cells)
        self.autoencoder_.encoder_.cpu()
        return points

    def memory(self, table: Table, labelled: int, outputs: int) -> float:
        summaries = labelled * (8 * COMPONENTS + 50 * outputs)
        return super().memory(table, labelled, outputs) + summaries + 60e6


class DaeLightGBMClassifier(DaeLightGBM, Classifier):
    """Pretrains `autoencoder` on X, and gives LightGBM each row's neighbours in its features."""


class DaeLightGBMRegressor(DaeLightGBM, Regressor):
    """`DaeLightGBMClassifier`'s method, for a numeric target."""
