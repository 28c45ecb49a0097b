"""The stage without labels: autoencoders that learn from the training and test rows alike."""

from functools import partial

import numpy as np
import torch
from torch import Tensor

from swapstack.config.settings import AutoencoderSettings
from swapstack.errors import InputError, suggest
from swapstack.learners.base import Arrays, Learner, Part
from swapstack.learners.nets import batch_size, training_memory, weights
from swapstack.nn.autoencoder import Autoencoder
from swapstack.nn.device import seeded
from swapstack.nn.layout import Layout
from swapstack.nn.train import Checkpoint, Schedule, Trainer

SAMPLE_ROWS = 8192


class Dae(Learner):
    sections = ("dae", "scaling")
    supervised = False

    def parts(self) -> list[Part]:
        return [Part((), variant) for variant in range(len(self.config.dae.each()))]

    def fit(self, part: Part, given: Arrays, checkpoint: Checkpoint | None) -> Arrays:
        data, settings = self.data, self.config.dae.each()[part.variant]
        cells = torch.from_numpy(data.cells[: None if settings.test_rows else len(data.y)])
        layout, seed = data.encoder.layout, self.seed(part)
        return train_autoencoder(cells.to(self.device), layout, settings, seed, checkpoint)

    def predict(self, part: Part, given: Arrays, model: Arrays) -> np.ndarray:
        return np.empty((0, 0, 0), np.float32)

    def check(self) -> None:
        names = self.data.table.schema.names
        for name in self.config.dae.column_swap_rates.keys() - names:
            raise InputError(
                f"dae.column_swap_rates: no column is called {name!r}.{suggest(name, names)}"
            )

    def memory(self) -> int:
        return max(
            training_memory(partial(autoencoder, self.data.encoder.layout, settings), copies=6)
            + 16 * SAMPLE_ROWS * sum(settings.hidden)
            for settings in self.config.dae.each()
        )


def autoencoder(layout: Layout, settings: AutoencoderSettings) -> Autoencoder:
    rates = [settings.column_swap_rates.get(name, settings.swap_rate) for name in layout.names]
    return Autoencoder(
        layout, settings.hidden, settings.shape, rates, settings.loss, settings.max_levels
    )


def train_autoencoder(
    cells: Tensor,
    layout: Layout,
    settings: AutoencoderSettings,
    seed: int,
    checkpoint: Checkpoint | None = None,
) -> Arrays:
    rows = torch.arange(len(cells), device=cells.device)
    size = batch_size(settings.batch_size, len(rows))
    schedule = Schedule(settings.epochs, size, settings.learning_rate, seed=seed)
    with seeded(seed, cells.device):
        model = autoencoder(layout, settings).to(cells.device)
        trainer = Trainer(model, lambda batch: model.loss(cells[batch]), rows, schedule)
        history = trainer.fit("dae", checkpoint)
        sample = cells[torch.randperm(len(cells))[:SAMPLE_ROWS]]
        model.calibrate(sample)
        errors = model.column_errors(sample).cpu().numpy()
    return weights(model) | {"curves": np.array([history]), "column_errors": errors}
