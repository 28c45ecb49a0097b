"""One fit of the study's autoencoder."""

from dataclasses import asdict

import numpy as np
import torch

from swapstack.nn.device import seeded
from swapstack.nn.train import Schedule, Trainer
from swapstack.study.holdout import Split
from swapstack.study.masked import MaskedAutoencoder
from swapstack.study.settings import Settings

LEARNING_RATE = 0.003
PREDICT_ROWS = 1024


def autoencoder(split: Split, configuration: str, settings: Settings) -> MaskedAutoencoder:
    options = asdict(settings)
    del options["epochs"], options["seed"]
    return MaskedAutoencoder(split.variables, split.cells.shape[2], configuration, **options)


class Fit:
    """A model trained on a split's training samples, and what it makes of the others."""

    def __init__(
        self, split: Split, configuration: str, settings: Settings, device: torch.device
    ) -> None:
        self.split = split
        cells = split.imputed if configuration == "missforest" else split.filled()
        self.cells = torch.tensor(cells, device=device)
        self.observed = torch.tensor(split.observed, device=device).float()
        with seeded(split.seed, device):  # every configuration starts from the same weights
            self.model = autoencoder(split, configuration, settings).to(device)
        batch_size = min(128, max(8, len(split.train) // 40))  # so that few samples get updates too
        Trainer(
            self.model,
            lambda batch: self.model.loss(self.cells[batch], self.observed[batch]),
            torch.tensor(split.train, device=device),
            Schedule(settings.epochs, batch_size, LEARNING_RATE, 0.01, seed=split.seed),
        ).fit(configuration)

    @torch.no_grad()
    def latent(self) -> np.ndarray:
        """Of all the samples, `(samples, latent)`."""
        batches = zip(
            self.cells.split(PREDICT_ROWS), self.observed.split(PREDICT_ROWS), strict=True
        )
        return torch.cat([self.model.encode(*batch)[0] for batch in batches]).numpy(force=True)

    @torch.no_grad()
    def rebuilt(self) -> tuple[np.ndarray, np.ndarray | None]:
        """The test samples' cells, and their mask if the model encodes it."""
        cells, observed = self.cells[self.split.test], self.observed[self.split.test]
        outputs, logits = self.model.decode(self.model.encode(cells, observed)[0], observed)
        mask = None if self.model.mask == "none" else (logits > 0).numpy(force=True)
        return self.model.coding.cells(outputs).numpy(force=True), mask

    @torch.no_grad()
    def drawn(self) -> np.ndarray:
        """As many new samples as there are test samples, with NaN where they come out missing."""
        model, count, device = self.model, len(self.split.test), self.cells.device
        with seeded(self.split.seed, device):
            donors = np.random.default_rng(self.split.seed).choice(self.split.train, count)
            latent = torch.randn(count, model.latent, device=device)
            outputs, logits = model.decode(latent, self.observed[donors])
            cells = model.coding.cells(outputs, draw=True)
            if model.mask != "none":
                # The balanced loss took the odds of being observed out of the logits.
                missing = torch.rand_like(logits) >= (logits + model.share.logit()).sigmoid()
                cells[missing] = torch.nan
        return cells.numpy(force=True)
