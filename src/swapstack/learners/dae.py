"""The stage without labels: autoencoders that learn from the training and test rows alike."""

import numpy as np
import torch

from swapstack.config.settings import AutoencoderSettings
from swapstack.learners.base import Arrays, Learner, Part
from swapstack.learners.nets import batch_size, training_memory, weights
from swapstack.nn.autoencoder import Autoencoder
from swapstack.nn.device import seeded
from swapstack.nn.layout import Layout
from swapstack.nn.train import Checkpoint, Schedule, Trainer

SAMPLE_ROWS = 8192


def autoencoder(layout: Layout, settings: AutoencoderSettings) -> Autoencoder:
    return Autoencoder(
        layout,
        settings.hidden,
        settings.shape,
        settings.swap_rate,
        settings.loss,
        settings.max_levels,
    )


class Dae(Learner):
    sections = ("dae", "scaling")
    supervised = False

    def parts(self) -> list[Part]:
        return [Part((), variant) for variant in range(len(self.config.dae.each()))]

    def fit(self, part: Part, given: Arrays, checkpoint: Checkpoint | None) -> Arrays:
        data, settings, seed = self.data, self.config.dae.each()[part.variant], self.seed(part)
        cells = torch.from_numpy(data.cells[: None if settings.test_rows else len(data.y)])
        cells, rows = cells.to(self.device), torch.arange(len(cells), device=self.device)
        size = batch_size(settings.batch_size, len(rows))
        schedule = Schedule(settings.epochs, size, settings.learning_rate, 0.01, seed=seed)
        with seeded(seed, self.device):
            model = autoencoder(data.encoder.layout, settings).to(self.device)
            trainer = Trainer(model, lambda batch: model.loss(cells[batch]), rows, schedule)
            history = trainer.fit("dae", checkpoint)
            sample = cells[torch.randperm(len(cells))[:SAMPLE_ROWS]]
            model.calibrate(sample)
            errors = model.column_errors(sample).cpu().numpy()
        return weights(model) | {"curves": np.array([history]), "column_errors": errors}

    def predict(self, part: Part, given: Arrays, model: Arrays) -> np.ndarray:
        return np.empty((0, 0, 0), np.float32)

    def memory(self) -> int:
        layout = self.data.encoder.layout
        return max(
            training_memory(lambda: autoencoder(layout, each), copies=6)  # noqa: B023
            + 16 * SAMPLE_ROWS * sum(each.hidden)
            for each in self.config.dae.each()
        )
