"""What the learners that are networks share."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
import torch
from torch import nn
from torch.overrides import TorchFunctionMode

from swapstack.config.settings import NetSettings
from swapstack.data.folds import UNSEEN
from swapstack.learners.base import Arrays, Learner, Part, held_out, trained_on
from swapstack.nn.bag import PREDICT_ROWS, BagTrainer, Labels, Restraints, predict
from swapstack.nn.device import seeded
from swapstack.nn.train import Checkpoint, Schedule

Module = TypeVar("Module", bound=nn.Module)


class BaggedNet(Learner):
    """A learner whose bags are the members of one network."""

    @property
    def settings(self) -> NetSettings:
        return getattr(self.config, self.sections[0])

    def build(self, part: Part, given: Arrays) -> tuple[nn.Module, nn.Module]:
        """The network, with a member for each fold and bag; and the frozen module that feeds it."""
        raise NotImplementedError

    def trainer(self, part: Part, given: Arrays) -> BagTrainer:
        data, settings = self.data, self.settings
        slices = data.slices[list(part.folds), : len(data.y)]
        baselines = [data.target.baseline(data.y[row != UNSEEN]) for row in slices]
        labels = Labels(
            y=self.tensor(data.y),
            objective=data.target.objective,
            trains=self.tensor(trained_on(slices, settings.bags)),
            stops=self.tensor(held_out(slices, settings.bags)),
            offset=self.tensor(np.array([offset for offset, _ in baselines])),
            scale=self.tensor(np.array([scale for _, scale in baselines])),
        )
        rows = self.tensor(np.flatnonzero((slices != UNSEEN).any(0)))
        size = batch_size(settings.batch_size, len(rows))
        # Smaller batches are noisier, so they get a lower rate.
        rate = settings.learning_rate * (size / settings.batch_size) ** 0.5
        schedule = Schedule(settings.epochs, size, rate, anneal=False, seed=self.seed(part))
        restraints = Restraints(settings.l2, settings.swap_rate, settings.patience)
        with seeded(schedule.seed, self.device):
            network, features = self.build(part, given)
        cells, features = self.tensor(data.cells[: len(data.y)]), features.to(self.device)
        return BagTrainer(network, features, cells, rows, labels, schedule, restraints)

    def fit(self, part: Part, given: Arrays, checkpoint: Checkpoint | None) -> Arrays:
        trainer = self.trainer(part, given)
        trainer.fit(self.sections[0], checkpoint)
        return weights(trainer.bag.best) | {
            "offset": trainer.labels.offset.cpu().numpy(),
            "scale": trainer.labels.scale.cpu().numpy(),
            "curves": trainer.bag.curves[: len(trainer.history)].T.cpu().numpy(),
        }

    def predict(self, part: Part, given: Arrays, model: Arrays) -> np.ndarray:
        with seeded(0, self.device):
            network, features = self.build(part, given)
        network, features = loaded(network, model).to(self.device), features.to(self.device)
        slices, bags = self.data.slices[list(part.folds)], self.settings.bags
        scores = np.empty((*slices.shape, self.data.target.outputs), np.float32)
        for start in range(0, slices.shape[1], PREDICT_ROWS):
            rows = slice(start, start + PREDICT_ROWS)
            outputs = predict(network, features, self.tensor(self.data.cells[rows]))
            votes = self.tensor(~trained_on(slices[:, rows], bags))[..., None]
            total = (outputs.unflatten(0, (len(slices), bags)) * votes).sum(1)
            scores[:, rows] = (total / votes.sum(1)).cpu().numpy()
        return model["offset"][:, None] + model["scale"][:, None, None] * scores

    def memory(self) -> int:
        return training_memory(lambda: self.build(self.parts()[0], {})[0], copies=8)

    def tensor(self, array: np.ndarray) -> torch.Tensor:
        array = array.astype(np.float32) if array.dtype == np.float64 else array
        return torch.from_numpy(np.require(array, requirements="W")).to(self.device)


def batch_size(largest: int, rows: int) -> int:
    """Small tables get smaller batches, so that an epoch is still some dozens of steps."""
    return min(largest, max(rows // 64, 32))


def weights(module: nn.Module) -> Arrays:
    return {f"weights/{name}": value.cpu().numpy() for name, value in module.state_dict().items()}


def loaded(module: Module, model: Arrays) -> Module:
    names = module.state_dict()
    module.load_state_dict({name: torch.tensor(model[f"weights/{name}"]) for name in names})
    return module


def training_memory(build: Callable[[], nn.Module], copies: int) -> int:
    """Bytes for so many copies of the weights: gradients, Adam's moments, averages, checkpoints."""
    with _Unallocated():
        return 4 * copies * sum(weight.numel() for weight in build().parameters())


class _Unallocated(TorchFunctionMode):
    """Builds modules whose weights have a shape and no memory, however large they are."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        on_meta = {"device": "meta"} if func in (torch.empty, torch.randn) else {}
        return func(*args, **(kwargs or {}) | on_meta)
