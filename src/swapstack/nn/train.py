"""The one training loop."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor, nn

from swapstack import progress
from swapstack.errors import RunError
from swapstack.nn.checkpoints import State, next_checkpoint
from swapstack.nn.device import autocast, half_precision, seeded

PREDICT_ROWS = 2048
# A smaller network is bound by kernel launches, and half precision's casts add half as many again.
HALF_WEIGHTS = 1_000_000


@dataclass(frozen=True)
class Schedule:
    epochs: int
    batch_size: int
    learning_rate: float
    weight_decay: float = 0.0
    anneal: bool = True  # warm up, then fall to zero; otherwise hold the rate
    seed: int = 0
    betas: tuple[float, float] = (0.9, 0.999)
    half: Literal["never", "auto", "always"] = "auto"  # "auto": for a large network on a GPU


def batch_size(largest: int, rows: int) -> int:
    """For deep networks: it grows with the root of the rows."""
    return min(largest, max(32, 16 * round(rows**0.5 / 8)))


class Trainer:
    """AdamW on `loss(*prepare(batch))`, where a batch is some of the row numbers in `rows`.

    `prepare` does the work that needs no weights, such as noise, for several batches at a time.
    The data stays on the device of `rows`, and only the end of an epoch waits for that device.
    """

    def __init__(
        self,
        model: nn.Module,
        loss: Callable[..., Tensor],
        rows: Tensor,
        schedule: Schedule,
        prepare: Callable[[Tensor], Sequence[Tensor]] = lambda rows: [rows],
    ) -> None:
        self.model = model
        self.loss = loss
        self.rows = rows
        self.schedule = schedule
        self.prepare = prepare
        self.device = rows.device

        weights = [weight for weight in model.parameters() if weight.requires_grad]
        half = schedule.half == "always"
        if schedule.half == "auto" and self.device.type == "cuda":
            half = sum(weight.numel() for weight in weights) > HALF_WEIGHTS
        self.dtype = half_precision(self.device) if half else torch.float32
        self.batches = math.ceil(len(rows) / schedule.batch_size)
        # Group batches to cut GPU kernel launches. On a CPU, a group must fit in the cache.
        self.together = 16 if self.device.type != "cpu" else max(1, 1024 // schedule.batch_size)
        self.history: list[float] = []  # the mean loss of each finished epoch
        self.scaler = torch.GradScaler(self.device.type, enabled=self.dtype == torch.float16)
        groups: list[State] = [
            {"params": [w for w in weights if w.ndim > 1], "weight_decay": schedule.weight_decay},
            {"params": [w for w in weights if w.ndim <= 1]},  # biases and scales do not decay
        ]
        self.optimizer = torch.optim.Adam(
            groups,
            betas=schedule.betas,
            decoupled_weight_decay=True,
            fused=True,
        )

    def fit(self, label: str) -> list[float]:
        """Train to the end, going on from a checkpoint if there is one. Returns the history."""
        checkpoint = next_checkpoint()
        state = checkpoint.load() if checkpoint else None
        if state:
            self.restore(state)
        with progress.bar(label, self.schedule.epochs, len(self.history)) as bar:
            for epoch in range(len(self.history), self.schedule.epochs):
                self.history.append(self.epoch(epoch).item())
                if not math.isfinite(self.history[-1]):
                    raise RunError(
                        f"{label}: the loss became {self.history[-1]} in epoch {epoch + 1}. "
                        "Lower its learning_rate. What was finished is kept."
                    )
                if not self.after_epoch(epoch):
                    break
                if checkpoint:
                    checkpoint.offer(self.state)
                bar.set_postfix(loss=self.history[-1], refresh=False)
                bar.update()
        self.model.eval()
        return self.history

    def epoch(self, epoch: int) -> Tensor:
        """The epoch's mean loss."""
        self.model.train()
        # Seeding each epoch lets a resumed run draw what an unbroken one would have drawn.
        with seeded(self.schedule.seed * 100_003 + epoch + 1, self.device):
            steps = enumerate(self.shuffled(), epoch * self.batches)
            losses = torch.stack([self.step(batch, step) for step, batch in steps])
        if self.scaler.is_enabled():
            # float16 overflows now and then, and the scaler skips that step.
            return losses.nan_to_num(torch.nan, torch.nan, torch.nan).nanmean()
        return losses.mean()

    def shuffled(self) -> Iterator[tuple[Tensor, ...]]:
        rows = self.rows[torch.randperm(len(self.rows), device=self.device)]
        batches = rows.tensor_split(self.batches)  # even sizes, so never a last one of a single row
        for start in range(0, len(batches), self.together):
            group = batches[start : start + self.together]
            sizes = [len(batch) for batch in group]
            yield from zip(*(x.split(sizes) for x in self.prepare(torch.cat(group))), strict=True)

    def step(self, batch: Sequence[Tensor], step: int) -> Tensor:
        for group in self.optimizer.param_groups:
            group["lr"] = self.learning_rate(step)
        with autocast(self.device, self.dtype):
            loss = self.loss(*batch)
        self.optimizer.zero_grad()
        self.scaler.scale(loss).backward()
        self.scaler.step(self.optimizer)
        self.scaler.update()
        return loss.detach()

    def learning_rate(self, step: int) -> float:
        if not self.schedule.anneal:
            return self.schedule.learning_rate
        done = (step + 0.5) / (self.schedule.epochs * self.batches)
        return self.schedule.learning_rate * min(done / 0.05, 1, (1 - done) / 0.6)

    def after_epoch(self, epoch: int) -> bool:
        """Whether to go on."""
        return True

    def state(self) -> State:
        return {
            "history": self.history,
            "model": self.model.state_dict(),
            "optimizer": self.optimizer.state_dict(),
            "scaler": self.scaler.state_dict(),
        }

    def restore(self, state: State) -> None:
        self.history = state["history"]
        self.model.load_state_dict(state["model"])
        self.optimizer.load_state_dict(state["optimizer"])
        if state["scaler"]:  # empty if it was saved without float16
            self.scaler.load_state_dict(state["scaler"])
