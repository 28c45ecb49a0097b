"""What a learner is. To add one, subclass `Learner` in a new file and list it in `LEARNERS`."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
import torch

from swapstack.config.settings import SLICES, Config
from swapstack.data.counts import tree_features
from swapstack.data.encode import Encoder
from swapstack.data.folds import UNSEEN
from swapstack.data.table import Table
from swapstack.data.target import Target
from swapstack.nn.train import Checkpoint

Arrays = dict[str, np.ndarray]


@dataclass(frozen=True)
class Data:
    """All that learners see. Rows with labels come first; when new rows are scored, none has."""

    table: Table
    encoder: Encoder
    target: Target
    y: np.ndarray  # (labelled rows,)
    slices: np.ndarray  # (folds, rows), as in `Folds`; rows without a label are UNSEEN

    @cached_property
    def cells(self) -> np.ndarray:
        return self.encoder.cells(self.table)

    @cached_property
    def tree_features(self) -> np.ndarray:
        return tree_features(self.table)


@dataclass(frozen=True)
class Part:
    """A piece of a learner's work that can be done, and kept, by itself."""

    folds: tuple[int, ...]
    variant: int = 0  # which autoencoder


@dataclass(frozen=True)
class Result:
    part: Part
    model: Arrays  # may hold `curves` and `importance`, for the report
    scores: np.ndarray  # (the part's folds, rows, outputs)
    seconds: float


class Learner:
    """Fits a part to named arrays, and scores every row with them.

    A row that is UNSEEN in a fold gets the mean score of the fold's bags. A training row gets the
    score of the bags that held it out, or NaN if none did. So no score has seen its row's label.
    """

    needs: ClassVar[str] = ""  # the stage that this one builds on
    sections: ClassVar[tuple[str, ...]]  # the settings that its result depends on
    supervised: ClassVar[bool] = True
    uses_device: ClassVar[bool] = True
    by_autoencoder: ClassVar[bool] = False  # whether a part builds on its own variant alone

    def __init__(self, data: Data, config: Config, device: torch.device) -> None:
        self.data, self.config, self.device = data, config, device

    def parts(self) -> list[Part]:
        return [Part((fold,)) for fold in range(len(self.data.slices))]

    def given(self, part: Part, needed: list[Result]) -> Arrays:
        """What a part takes from the results of the stage that it needs."""
        return {}

    def fit(self, part: Part, given: Arrays, checkpoint: Checkpoint | None) -> Arrays:
        raise NotImplementedError

    def predict(self, part: Part, given: Arrays, model: Arrays) -> np.ndarray:
        """Scores, `(the part's folds, rows, outputs)`."""
        raise NotImplementedError

    def check(self) -> None:
        """Raise InputError for settings that only this learner can judge."""

    def memory(self) -> int:
        """About how many bytes one part needs, beyond the data."""
        return 0

    def seed(self, part: Part) -> int:
        entropy = [self.config.seed, part.variant, *part.folds]
        return int(np.random.SeedSequence(entropy).generate_state(1)[0] >> 2)


def held_out(slices: np.ndarray, bags: int) -> np.ndarray:
    """From `(..., rows)` to `(..., bags, rows)`: whether the bag stops on the row."""
    return slices[..., None, :] == (np.arange(bags) % SLICES)[:, None]


def trained_on(slices: np.ndarray, bags: int) -> np.ndarray:
    """The same, for whether the bag learns from the row."""
    return (slices != UNSEEN)[..., None, :] & ~held_out(slices, bags)


def fold_scores(results: list[Result], fold: int) -> np.ndarray:
    """A learner's scores in one fold, `(rows, outputs)`: the mean over its autoencoders, if any."""
    scores = [r.scores[r.part.folds.index(fold)] for r in results if fold in r.part.folds]
    return np.mean(scores, axis=0)
