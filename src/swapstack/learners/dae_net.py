"""A network that starts from the autoencoder, with a second head that asks the row's neighbours."""

from dataclasses import replace
from typing import ClassVar, Self

import numpy as np
from pydantic import NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor

from swapstack.learners.networks import Inputs, Network, Trained, train
from swapstack.learners.standalone import Classifier, Regressor
from swapstack.nn.autoencoder import Encoder
from swapstack.nn.device import seeded
from swapstack.nn.head import FineTuned, Frozen
from swapstack.nn.supervised import Regularisation
from swapstack.nn.train import Schedule, batch_size
from swapstack.stages.base import Layers, Rate, between
from swapstack.stages.dae import Dae
from swapstack.stages.neighbour_model import NeighbourModel, Projection
from swapstack.table.table import Table
from swapstack.task.labels import Labels
from swapstack.task.mixing import is_weak, mix_weight

BETAS = (0.9, 0.95)
FEW_ROWS = 4000  # below this, one network's luck is worth averaging out


class DaeNet(Network):
    fine_tune: bool = True
    hidden: Layers = ()
    neighbours: NonNegativeInt = 24
    patience: PositiveInt = 8
    learning_rate: PositiveFloat = 0.002
    dropout: Rate = 0.2
    swap_rate: Rate = 0.25
    autoencoder: Dae | None = None

    search: ClassVar = Network.search | {"epochs": between(10, 100)}

    def fit(self, table: Table, labels: Labels) -> Self:
        autoencoder = self.pretrained(table.drop(table.added))
        self.inputs_ = Inputs(autoencoder.cells_, table)
        inputs = self.inputs_(table, self.device)
        self.kriged_weight_ = 0.0
        if not self.fine_tune:
            self.models_ = [self._frozen(autoencoder.encoder_, inputs, labels)]
            return self

        bags = self.bags or (2 if len(table) < FEW_ROWS else 1)
        self.models_ = [
            self._fine_tuned(autoencoder.encoder_, inputs, labels, bag) for bag in range(bags)
        ]
        if self.neighbours:
            self._fit_neighbours(inputs, labels)
        return self

    def predict(self, table: Table) -> np.ndarray:
        inputs = self.inputs_(table, self.device)
        predictions = np.mean([model(inputs) for model in self.models_], axis=0)
        if self.kriged_weight_:
            kriged = self.neighbours_.predict(self._points(inputs))
            predictions += self.kriged_weight_ * (kriged - predictions)
        return predictions

    def pretrained(self, table: Table) -> Dae:
        assert self.autoencoder, "a run gives it the fitted stage"
        return self.autoencoder

    @property
    def layers(self) -> Layers:
        return self.hidden

    def report(self) -> dict[str, np.ndarray]:
        return {"curve": self.models_[0].curve}

    def _fine_tuned(self, encoder: Encoder, inputs: Tensor, labels: Labels, bag: int) -> Trained:
        size = batch_size(self.batch_size, len(inputs))
        epochs, patience = self.stretched(len(inputs), size)

        def strength(epoch: int) -> float:
            """The last quarter has no noise, which would blur a smooth target."""
            return max(0, 1 - epoch / (0.75 * epochs)) ** 2

        fading = Regularisation(0, self.swap_rate, strength, patience)
        schedule = Schedule(epochs, size, self.learning_rate, 0.05, betas=BETAS, half="always")
        layout, added, seed = self.inputs_.layout, self.inputs_.added, self.seed + bag
        with seeded(seed, inputs.device):
            network = FineTuned(encoder, layout, added, labels.outputs, self.hidden, self.dropout)
        return train(network, inputs, labels, [bag], replace(schedule, seed=seed), fading)

    def _frozen(self, encoder: Encoder, inputs: Tensor, labels: Labels) -> Trained:
        layout, added, bags = self.inputs_.layout, self.inputs_.added, self.bags or 5
        with seeded(self.seed, inputs.device):
            heads = Frozen(encoder, layout, added, labels.outputs, self.hidden, self.dropout, bags)
        return train(heads, inputs, labels, range(bags), *self.steady_schedule(len(inputs)))

    def _fit_neighbours(self, inputs: Tensor, labels: Labels) -> None:
        """The network has fitted its training rows, so its validation rows judge this head."""
        valid = labels.split(0)[1]
        direct = self.models_[0](inputs[valid])
        if is_weak(direct, labels, valid):
            return
        self.projection_ = Projection(self.models_[0].network.to(inputs.device).features, inputs)
        points = self._points(inputs)
        neighbours = NeighbourModel(self.neighbours, "none", steps=40)
        neighbours.fit(points, labels, self.seed, queries=valid)
        kriged = neighbours.predict(points[valid], labels.inner[valid])
        weight = mix_weight(direct, kriged, labels, valid, penalty=1)
        if weight > 0.1:
            self.neighbours_, self.kriged_weight_ = neighbours, weight

    def _points(self, inputs: Tensor) -> Tensor:
        network = self.models_[0].network
        points = self.projection_(network.to(inputs.device).features, inputs)
        network.cpu()
        return points


class DaeNetClassifier(Classifier, DaeNet):
    """Pretrains `autoencoder` on X, then fine-tunes it on y; or with `fine_tune=False`, trains
    small heads on its frozen features, as the winning solution did."""


class DaeNetRegressor(Regressor, DaeNet):
    """`DaeNetClassifier`'s network, trained on squared error."""
