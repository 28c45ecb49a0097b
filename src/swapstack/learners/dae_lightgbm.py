"""LightGBM that is also told what a row's neighbours in the autoencoder's features say."""

from typing import Self

import numpy as np
from pydantic import NonNegativeInt

from swapstack.learners.lightgbm import LightGBM
from swapstack.learners.standalone import Classifier, Regressor
from swapstack.stages.base import Stage
from swapstack.stages.dae import Dae
from swapstack.stages.dae_summary import DaeSummary
from swapstack.stages.neighbour_model import KRIGED
from swapstack.stages.standardise import tree_inputs
from swapstack.table.table import Table
from swapstack.task.labels import Labels
from swapstack.task.mixing import mix_weight


class DaeLightGBM(LightGBM):
    neighbours: NonNegativeInt = 32
    steps: NonNegativeInt = 100

    starts_from = "lightgbm"

    def stages(self) -> dict[str, Stage]:
        summary = DaeSummary(neighbours=self.neighbours, steps=self.steps)
        return super().stages() | {"dae_summary": summary}

    def fit(self, table: Table, labels: Labels) -> Self:
        """On a smooth target trees only roughen what the neighbours say, so the two are mixed."""
        super().fit(table, labels)
        self.scale_, self.kriged_weight_ = labels.scale, 0.0
        if table.matching(f"{KRIGED} *"):
            valid = labels.split(0)[1]
            X = tree_inputs(table[valid])[0]
            trees = sum(weight * own.predict(X, bag=0) for own, weight in self.forests_.items())
            kriged = self._kriged(table[valid])
            self.kriged_weight_ = mix_weight(np.asarray(trees), kriged, labels, valid, penalty=2)
        return self

    def predict(self, table: Table) -> np.ndarray:
        predictions = super().predict(table)
        if self.kriged_weight_:
            predictions += self.kriged_weight_ * (self._kriged(table) - predictions)
        return predictions

    def _kriged(self, table: Table) -> np.ndarray:
        return self.scale_.undo(table.select([f"{KRIGED} *"]).numbers)


class DaeLightGBMClassifier(Classifier, DaeLightGBM):
    """Pretrains `autoencoder` on X, and gives LightGBM each row's neighbours in its features."""

    autoencoder: Dae | None = None


class DaeLightGBMRegressor(Regressor, DaeLightGBM):
    """`DaeLightGBMClassifier`'s method, for a numeric target."""

    autoencoder: Dae | None = None
