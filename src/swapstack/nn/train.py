"""The one training loop."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor, nn

from swapstack import progress
from swapstack.errors import RunError
from swapstack.nn.device import autocast, precision, seeded

State = dict[str, Tensor]


@dataclass(frozen=True)
class Schedule:
    epochs: int
    batch_size: int
    learning_rate: float
    weight_decay: float = 0.0
    anneal: bool = True  # warm up, then fall to zero; otherwise hold the rate
    seed: int = 0


class Checkpoint(Protocol):
    """Somewhere to keep a trainer's state between processes."""

    def load(self) -> State | None: ...

    def offer(self, state: Callable[[], State]) -> None:
        """Called after each epoch, to save `state()` if it is time to."""


class Trainer:
    """AdamW on `loss(batch)`, where a batch is a shuffled part of `rows`, a tensor of row numbers.

    The data stays wherever `loss` keeps it, on the device of `rows`. Only the end of an epoch
    waits for that device. Subclasses may fill in `before_epoch`, `after_step` and `after_epoch`.
    """

    def __init__(
        self, model: nn.Module, loss: Callable[[Tensor], Tensor], rows: Tensor, schedule: Schedule
    ) -> None:
        self.model, self.loss, self.rows, self.schedule = model, loss, rows, schedule
        self.device, self.dtype = rows.device, precision(rows.device)
        self.batches = math.ceil(len(rows) / schedule.batch_size)
        self.history: list[float] = []  # the mean loss of each finished epoch
        self.scaler = torch.GradScaler(self.device.type, enabled=self.dtype == torch.float16)
        self.optimizer = torch.optim.Adam(
            [weight for weight in model.parameters() if weight.requires_grad],
            weight_decay=schedule.weight_decay,
            decoupled_weight_decay=True,
            fused=not rows.is_meta,
        )

    def fit(self, label: str, checkpoint: Checkpoint | None = None) -> list[float]:
        """Train to the end, going on from the checkpoint if there is one. Returns the history."""
        if checkpoint and (state := checkpoint.load()):
            self.restore(state)
        with progress.bar(label, self.schedule.epochs, len(self.history)) as bar:
            for epoch in range(len(self.history), self.schedule.epochs):
                self.history.append(self.epoch(epoch).item())
                if not math.isfinite(self.history[-1]):
                    raise RunError(
                        f"{label}: the loss became {self.history[-1]} in epoch {epoch + 1}. "
                        "Lower its learning_rate. What was finished is kept."
                    )
                self.model.eval()
                if not self.after_epoch(epoch):
                    break
                if checkpoint:
                    checkpoint.offer(self.state)
                bar.set_postfix(loss=self.history[-1], refresh=False)
                bar.update()
        self.model.eval()
        return self.history

    def epoch(self, epoch: int) -> Tensor:
        self.model.train()
        self.before_epoch(epoch)
        total = torch.zeros((), device=self.device)
        # Seeding each epoch lets a resumed run draw what an unbroken one would have drawn.
        with seeded(self.schedule.seed * 100_003 + epoch + 1, self.device):
            shuffled = self.rows[torch.randperm(len(self.rows), device=self.device)]
            # Batches of even size: there is never a last one of a single row.
            for i, batch in enumerate(shuffled.tensor_split(self.batches)):
                total += self.step(batch, epoch * self.batches + i)
        return total / self.batches

    def step(self, batch: Tensor, step: int) -> Tensor:
        self.optimizer.param_groups[0]["lr"] = self.learning_rate(step)
        with autocast(self.device, self.dtype):
            loss = self.loss(batch)
        self.optimizer.zero_grad()
        self.scaler.scale(loss).backward()
        self.scaler.step(self.optimizer)
        self.scaler.update()
        self.after_step(step)
        return loss.detach()

    def learning_rate(self, step: int) -> float:
        if not self.schedule.anneal:
            return self.schedule.learning_rate
        done = (step + 0.5) / (self.schedule.epochs * self.batches)
        return self.schedule.learning_rate * min(done / 0.05, 1, (1 - done) / 0.6)

    def before_epoch(self, epoch: int) -> None:
        pass

    def after_step(self, step: int) -> None:
        pass

    def after_epoch(self, epoch: int) -> bool:
        """Whether to go on."""
        return True

    def state(self) -> State:
        state = {f"model/{name}": value for name, value in self.model.state_dict().items()}
        for i, moments in self.optimizer.state_dict()["state"].items():
            state |= {f"adam/{i}/{name}": value for name, value in moments.items()}
        return state | {"history": torch.tensor(self.history, dtype=torch.float64)}

    def restore(self, state: State) -> None:
        self.history = state["history"].tolist()
        self.model.load_state_dict(_under("model/", state))
        adam = self.optimizer.state_dict()
        adam["state"] = {i: _under(f"adam/{i}/", state) for i in adam["param_groups"][0]["params"]}
        self.optimizer.load_state_dict(adam)


def _under(prefix: str, state: State) -> State:
    return {name.removeprefix(prefix): state[name] for name in state if name.startswith(prefix)}
