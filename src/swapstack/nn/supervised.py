"""Supervised training, with early stopping on rows that the network never learns from."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.swa_utils import get_ema_multi_avg_fn

from swapstack.nn.losses import row_losses
from swapstack.nn.noise import SwapNoise
from swapstack.nn.train import PREDICT_ROWS, Schedule, Trainer

AVERAGED_EPOCHS = 1.7  # about how far back the moving average of the weights looks
AVERAGE_EVERY = 4  # steps
FEWEST_ROWS = 8000  # below this the L2 penalty grows no more: it would flatten the deep path
TEMPERATURES = (1.0, 0.85, 1.2, 1.5, 2.0, 3.0)


@dataclass(frozen=True)
class Targets:
    outcomes: Tensor  # (rows, outputs)
    objective: str  # binary, multiclass, l2 or l1
    offset: Tensor  # (outputs,) added to the network's scores, so that it starts from the prior
    train: Tensor  # (rows, members): the row's weight in each member's training
    valid: Tensor  # (rows, members): and in its early stopping

    def loss(self, scores: Tensor, outcomes: Tensor, weights: Tensor) -> Tensor:
        """The weighted sum over scores `(members, rows, outputs)`."""
        losses = row_losses(scores.float() + self.offset, outcomes, self.objective)
        return (losses * weights.T).sum()


@dataclass(frozen=True)
class Regularisation:
    """It starts strong and fades, so early stopping also chooses its strength. With a weak
    signal, training stops while regularisation is still strong."""

    l2: float  # the precision of a normal prior on each weight, so it matters less as rows grow
    swap_rate: float
    strength: Callable[[int], float]  # of both, by epoch
    patience: int


class Averaged(nn.Module):
    """A network in training, the moving average of its weights, and the best such average."""

    curve: Tensor  # (epochs,) the validation loss
    temperature: Tensor  # by which the best one's scores are divided

    def __init__(self, network: nn.Module, epochs: int) -> None:
        super().__init__()
        self.live = network
        self.average = deepcopy(network).requires_grad_(False)
        self.best = deepcopy(self.average)
        self.register_buffer("curve", torch.full((epochs,), torch.inf))
        self.register_buffer("temperature", torch.ones(()))


class SupervisedTrainer(Trainer):
    """Train `network(*network.prepare(inputs))`. The result is `networks.best`.

    Members share batches and nothing else: a member's own validation rows have weight 0 for it.
    """

    def __init__(
        self,
        network: Any,
        inputs: Tensor,
        targets: Targets,
        schedule: Schedule,
        regularisation: Regularisation,
    ) -> None:
        self.networks = Averaged(network, schedule.epochs).to(inputs.device)
        self.network = network
        self.inputs = inputs
        self.targets = targets
        self.regularisation = regularisation
        self.noise = SwapNoise().to(inputs.device)
        self.average_weights = _floats(self.networks.average)
        self.live_weights = _floats(network)
        rows = targets.train.any(1).nonzero()[:, 0]
        super().__init__(self.networks, self._loss, rows, schedule, self._prepare)

    def epoch(self, epoch: int) -> Tensor:
        strength = self.regularisation.strength(epoch)
        self.noise.swap_rate.fill_(self.regularisation.swap_rate * strength)
        if self.regularisation.l2:
            penalty = self.regularisation.l2 * strength / max(len(self.rows), FEWEST_ROWS)
            matrices = self.optimizer.param_groups[0]
            matrices.update(decoupled_weight_decay=False, weight_decay=penalty)
        return super().epoch(epoch)

    def step(self, batch: Sequence[Tensor], step: int) -> Tensor:
        loss = super().step(batch, step)
        if step % AVERAGE_EVERY == 0 or (step + 1) % self.batches == 0:
            span = min(step / 2 + 1, AVERAGED_EPOCHS * self.batches)
            update = get_ema_multi_avg_fn(decay=max(0, 1 - AVERAGE_EVERY / span))
            update(self.average_weights, self.live_weights, step)
        return loss

    @torch.no_grad()
    def after_epoch(self, epoch: int) -> bool:
        networks, targets = self.networks, self.targets
        rows = targets.valid.any(1)
        scores = predict(networks.average, self.inputs[rows])
        # A network that fits its classes grows overconfident while its ranking still improves.
        temperatures = TEMPERATURES if targets.objective == "multiclass" else TEMPERATURES[:1]
        outcomes, weights = targets.outcomes[rows], targets.valid[rows]
        losses = {t: targets.loss(scores / t, outcomes, weights).item() for t in temperatures}
        temperature, loss = min(losses.items(), key=lambda pair: pair[1])
        networks.curve[epoch] = loss / max(weights.sum().item(), 1e-9)
        waited = epoch - int(networks.curve.nan_to_num(torch.inf).argmin())
        if not waited:
            networks.best.load_state_dict(networks.average.state_dict())
            networks.temperature.fill_(temperature)
        return waited < self.regularisation.patience

    def _prepare(self, rows: Tensor) -> list[Tensor]:
        weights = self.targets.train[rows] / self.schedule.batch_size
        prepared = self.network.prepare(self.noise(self.inputs[rows]))
        return [self.targets.outcomes[rows], weights, *prepared]

    def _loss(self, outcomes: Tensor, weights: Tensor, *prepared: Tensor) -> Tensor:
        return self.targets.loss(self.network(*prepared), outcomes, weights)


def _floats(module: nn.Module) -> list[Tensor]:
    return [tensor for tensor in module.state_dict().values() if tensor.is_floating_point()]


@torch.no_grad()
def predict(network: Any, inputs: Tensor) -> Tensor:
    """Every member's scores, `(members, rows, outputs)`, always in float32."""
    network.eval()
    batches = inputs.split(PREDICT_ROWS)
    return torch.cat([network(*network.prepare(batch)) for batch in batches], dim=1)
