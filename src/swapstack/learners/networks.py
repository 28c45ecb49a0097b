"""What the learners that are networks share: their inputs, their training, their predictions."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np
import torch
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor

from swapstack.learners.base import Learner
from swapstack.nn.device import pick_device
from swapstack.nn.losses import link
from swapstack.nn.supervised import Regularisation, SupervisedTrainer, Targets, predict
from swapstack.nn.train import Schedule
from swapstack.stages.base import Rate, between
from swapstack.stages.cells import Cells
from swapstack.stages.standardise import Standardiser
from swapstack.table.table import Table
from swapstack.task.labels import Labels, TargetScale

STEPS_PER_EPOCH = 30  # a table too small for so many gets more epochs


class Network(Learner):
    bags: NonNegativeInt = 0  # 0 leaves it to the size of the table
    epochs: PositiveInt = 30
    patience: PositiveInt = 3
    batch_size: PositiveInt = 1024
    learning_rate: PositiveFloat = 0.004
    l2: NonNegativeFloat = 20.0
    dropout: Rate = 0.1
    swap_rate: Rate = 0.15

    uses_gpu = True
    search: ClassVar = {
        "learning_rate": between(0.0005, 0.01),
        "dropout": between(0.0, 0.5, log=False),
        "swap_rate": between(0.0, 0.5, log=False),
    }

    def steady_schedule(self, rows: int) -> tuple[Schedule, Regularisation]:
        """For shallow networks: a constant rate, and regularisation a tenth weaker each epoch."""
        size = min(self.batch_size, max(rows // 64, 32))  # so that an epoch has dozens of steps
        # Small batches are noisier, but a tiny table has too few steps for a still lower rate.
        rate = self.learning_rate * min(max(size, 128) / self.batch_size, 1) ** 0.5
        epochs, patience = self.stretched(rows, size)
        schedule = Schedule(epochs, size, rate, anneal=False, seed=self.seed)

        def strength(epoch: int) -> float:
            """The last quarter has no noise, which would blur a smooth target."""
            return min(0.9**epoch, max(0, 1 - epoch / (0.75 * epochs)))

        return schedule, Regularisation(self.l2, self.swap_rate, strength, patience)

    def stretched(self, rows: int, batch_size: int) -> tuple[int, int]:
        """`epochs` and `patience`, for a table whose epochs may have only a few steps."""
        stretch = max(1, STEPS_PER_EPOCH * batch_size / rows)
        return round(self.epochs * stretch), round(self.patience * stretch)


class Inputs:
    """A table as one tensor: its `cells`, then its other columns, standardised.

    The others are those that stages have `added`.
    """

    def __init__(self, cells: Cells, table: Table) -> None:
        self.cells, self.layout = cells, cells.layout
        self.standardiser = Standardiser(table.drop(cells.layout.names))
        self.added = self.standardiser.width
        # Past the values of training, a network's answers would run off.
        added = self.standardiser(table.drop(cells.layout.names))
        self.low, self.high = added.min(0), added.max(0)

    def __call__(self, table: Table, device: str) -> Tensor:
        added = self.standardiser(table.drop(self.layout.names)).clip(self.low, self.high)
        return torch.from_numpy(np.hstack([self.cells(table), added])).to(pick_device(device))


@dataclass
class Trained:
    """A network at its best epoch, kept on the CPU so that it opens anywhere."""

    network: Any
    objective: str
    offset: np.ndarray
    temperature: float
    scale: TargetScale
    curve: np.ndarray

    def __call__(self, inputs: Tensor) -> np.ndarray:
        """The members' mean prediction, `(rows, outputs)`."""
        scores = predict(self.network.to(inputs.device), inputs).cpu()
        self.network.cpu()
        if scores.ndim != 3:  # the loss would have broadcast it, and learnt nothing
            raise ValueError(
                f"{type(self.network).__name__} must give scores (members, rows, outputs), as the "
                f"layers of nn/members.py do, and gave {tuple(scores.shape)}."
            )
        scores = scores.mean(0).double() / self.temperature + torch.from_numpy(self.offset)
        return self.scale.undo(link(scores, self.objective).numpy())


def train(
    network: Any,
    inputs: Tensor,
    labels: Labels,
    bags: Sequence[int],
    schedule: Schedule,
    regularisation: Regularisation,
) -> Trained:
    """Train a network that has a member for each of `bags`, each with its own validation rows.

    `network(*network.prepare(inputs))` gives scores `(members, rows, outputs)`.
    """
    is_valid = np.zeros((len(labels.y), len(bags)), np.float32)
    for member, bag in enumerate(bags):
        is_valid[labels.split(bag)[1], member] = 1
    tensor = partial(torch.tensor, dtype=torch.float32, device=inputs.device)
    offset = _prior_score(labels)
    targets = Targets(
        outcomes=tensor(labels.outcomes),
        objective=labels.objective,
        offset=tensor(offset),
        train=tensor((1 - is_valid) * labels.weights[:, None]),
        valid=tensor(is_valid * labels.weights[:, None]),
    )
    trainer = SupervisedTrainer(network, inputs, targets, schedule, regularisation)
    epochs = len(trainer.fit(type(network).__name__))
    found = trainer.networks.cpu()
    temperature, curve = float(found.temperature), found.curve[:epochs].numpy()
    return Trained(found.best.eval(), labels.objective, offset, temperature, labels.scale, curve)


def _prior_score(labels: Labels) -> np.ndarray:
    """Where the network starts from, `(outputs,)`: a logit, log probabilities, or a value."""
    if labels.objective == "binary":
        return np.log(labels.prior / (1 - labels.prior))
    return labels.prior if labels.numeric else np.log(labels.prior)
