"""A network that starts from the autoencoder, with a second head that asks the row's neighbours."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from torch import Tensor

from swapstack.learners.autoencoder import DenoisingAutoencoder, pretrained
from swapstack.learners.base import Classifier, Regressor, Supervised
from swapstack.learners.networks import Inputs, Trained, held_schedule, train
from swapstack.learners.settings import DaeNetSettings
from swapstack.nn.autoencoder import Encoder
from swapstack.nn.device import seeded
from swapstack.nn.head import FineTuned, Frozen
from swapstack.nn.supervised import Regularisation
from swapstack.nn.train import Schedule, batch_size
from swapstack.stages.labels import Labels
from swapstack.stages.neighbours import Neighbours, Projection
from swapstack.table.table import Table

BETAS = (0.9, 0.95)
STEPS_PER_EPOCH = 30  # a table too small for so many gets more epochs
FEW_ROWS = 4000  # below this, one network's luck is worth averaging out


@dataclass(kw_only=True, eq=False, repr=False)
class DaeNet(DaeNetSettings, Supervised):
    autoencoder: DenoisingAutoencoder | None = None

    def _fit(self, table: Table, means: np.ndarray, labels: Labels, checkpoint: Any) -> None:
        autoencoder = pretrained(self.autoencoder, table, self.device)
        self.inputs_ = Inputs(autoencoder.cells_, means)
        inputs, seed = self.inputs_(table, means, self.device), self._seed()
        fit = self._fine_tuned if self.fine_tune else self._frozen
        self.models_ = fit(autoencoder.encoder_, inputs, labels, seed, checkpoint)
        self.report_, self.share_ = {"curve": self.models_[0].curve}, 0.0
        if self.neighbours and self.fine_tune:
            self._fit_neighbours(inputs, labels, seed)

    def _fine_tuned(
        self, encoder: Encoder, inputs: Tensor, labels: Labels, seed: int, checkpoint: Any
    ) -> list[Trained]:
        size = batch_size(self.batch_size, len(inputs))
        stretch = max(1, STEPS_PER_EPOCH * size / len(inputs))
        epochs, patience = round(self.epochs * stretch), round(self.patience * stretch)

        def strength(epoch: int) -> float:
            """The last quarter has no noise, which would blur a smooth target."""
            return max(0, 1 - epoch / (0.75 * epochs)) ** 2

        fading = Regularisation(0, self.swap_rate, strength, patience)
        schedule = Schedule(epochs, size, self.learning_rate, 0.05, betas=BETAS, half="always")
        layout, means, models = self.inputs_.cells.layout, self.inputs_.means, []
        for bag in range(self.bags or (2 if len(inputs) < FEW_ROWS else 1)):
            with seeded(seed + bag, inputs.device):
                net = FineTuned(encoder, layout, means, labels.outputs, self.hidden, self.dropout)
            own, saved = replace(schedule, seed=seed + bag), checkpoint and checkpoint / bag
            models.append(train(net, inputs, labels, [bag], own, fading, saved))
        return models

    def _frozen(
        self, encoder: Encoder, inputs: Tensor, labels: Labels, seed: int, checkpoint: Any
    ) -> list[Trained]:
        layout, means, bags = self.inputs_.cells.layout, self.inputs_.means, self.bags or 5
        with seeded(seed, inputs.device):
            net = Frozen(encoder, layout, means, labels.outputs, self.hidden, self.dropout, bags)
        schedule, fading = held_schedule(self, len(inputs), seed)
        return [train(net, inputs, labels, range(bags), schedule, fading, checkpoint)]

    def _fit_neighbours(self, inputs: Tensor, labels: Labels, seed: int) -> None:
        """The network has fitted its training rows, so its stopping rows judge this head."""
        stop = labels.split(0)[1]
        direct = self.models_[0](inputs[stop])
        if labels.is_weak(direct, stop):
            return
        self.projection_ = Projection(self.models_[0].network.to(inputs.device).features, inputs)
        points = self._points(inputs)
        neighbours = Neighbours(self.neighbours, "none", steps=40).fit(points, labels, seed, stop)
        kriged = neighbours.predict(points[stop], labels.inner[stop])
        if (share := labels.share(direct, kriged, stop, doubt=1)) > 0.1:
            self.neighbours_, self.share_ = neighbours, share

    def _points(self, inputs: Tensor) -> Tensor:
        network = self.models_[0].network
        points = self.projection_(network.to(inputs.device).features, inputs)
        network.cpu()
        return points

    def _predict(self, table: Table, means: np.ndarray) -> np.ndarray:
        inputs = self.inputs_(table, means, self.device)
        predictions = np.mean([model(inputs) for model in self.models_], axis=0)
        if self.share_:
            kriged = self.neighbours_.predict(self._points(inputs))
            predictions += self.share_ * (kriged - predictions)
        return predictions

    def memory(self, table: Table, labelled: int, outputs: int) -> float:
        autoencoder = self.autoencoder or DenoisingAutoencoder()
        network = autoencoder.memory(table[:labelled], labelled, outputs)
        return network + super().memory(table, labelled, outputs)


class DaeNetClassifier(DaeNet, Classifier):
    """Pretrains `autoencoder` on X, then fine-tunes it on y; or with `fine_tune=False`, trains
    small heads on its frozen features, as the winning solution did."""


class DaeNetRegressor(DaeNet, Regressor):
    """`DaeNetClassifier`'s network, trained on squared error."""
