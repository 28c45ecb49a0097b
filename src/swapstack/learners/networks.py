"""What the learners that are networks share."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from scipy.special import expit, softmax
from torch import Tensor

from swapstack.nn.device import devices
from swapstack.nn.supervised import Regularisation, SupervisedTrainer, Targets, predict
from swapstack.nn.train import Schedule
from swapstack.stages.cells import Cells
from swapstack.stages.labels import Labels
from swapstack.table.table import Table


class Inputs:
    """A table's cells followed by its target means, which are scaled to a variance of 1."""

    def __init__(self, cells: Cells, means: np.ndarray) -> None:
        self.cells, self.means = cells, means.shape[1]
        self.centre, self.spread = means.mean(0), means.std(0) + 1e-6

    def __call__(self, table: Table, means: np.ndarray, device: str) -> Tensor:
        inputs = self.cells(table)
        if means.size:
            inputs = np.hstack([inputs, (means - self.centre) / self.spread])
        return torch.from_numpy(inputs).to(devices(device)[0])


@dataclass
class Trained:
    """A network at its best epoch, kept on the processor so that it opens anywhere."""

    network: Any
    objective: str
    offset: np.ndarray
    temperature: float
    curve: np.ndarray

    def __call__(self, inputs: Tensor) -> np.ndarray:
        """The members' mean prediction, `(rows, outputs)`."""
        scores = predict(self.network.to(inputs.device), inputs).mean(0).numpy(force=True)
        self.network.cpu()
        scores = scores.astype(np.float64) / self.temperature + self.offset
        if self.objective == "multiclass":
            return softmax(scores, axis=1)
        return expit(scores) if self.objective == "binary" else scores


def train(
    network: Any,
    inputs: Tensor,
    labels: Labels,
    bags: Sequence[int],
    schedule: Schedule,
    regularisation: Regularisation,
    checkpoint: Any,
) -> Trained:
    """Train a network with one member for each of `bags`, which stop on different inner folds."""
    stop = np.zeros((len(labels.y), len(bags)), np.float32)
    for member, bag in enumerate(bags):
        stop[labels.split(bag)[1], member] = 1
    tensor = partial(torch.tensor, dtype=torch.float32, device=inputs.device)
    targets = Targets(
        outcomes=tensor(labels.outcomes),
        objective=labels.objective,
        offset=tensor(labels.prior_score),
        train=tensor((1 - stop) * labels.weights[:, None]),
        stop=tensor(stop * labels.weights[:, None]),
    )
    trainer = SupervisedTrainer(network, inputs, targets, schedule, regularisation)
    epochs, found = len(trainer.fit(type(network).__name__, checkpoint)), trainer.networks.cpu()
    temperature, curve = float(found.temperature), found.curve[:epochs].numpy()
    return Trained(found.best.eval(), labels.objective, labels.prior_score, temperature, curve)


def held_schedule(settings: Any, rows: int, seed: int) -> tuple[Schedule, Regularisation]:
    """For shallow networks: a constant rate, and regularisation a tenth weaker each epoch."""
    size = min(settings.batch_size, max(rows // 64, 32))  # so that an epoch has dozens of steps
    rate = settings.learning_rate * (size / settings.batch_size) ** 0.5  # small batches are noisier
    fading = Regularisation(settings.l2, settings.swap_rate, lambda i: 0.9**i, settings.patience)
    return Schedule(settings.epochs, size, rate, anneal=False, seed=seed), fading


def input_width(table: Table) -> int:
    """About how many wide inputs a row has, for estimates of memory."""
    steps = sum(min(len(np.unique(column)), 32) for column in table.numbers[:1000].T)
    return steps + sum(min(len(levels), 128) for levels in table.schema.levels.values())
