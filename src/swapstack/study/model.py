"""The study's autoencoder, plain or variational, and one fit of it."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from swapstack.nn.device import seeded
from swapstack.nn.manners import MODES, MANNERSLoss
from swapstack.nn.noise import SwapNoise
from swapstack.nn.train import Schedule, Trainer
from swapstack.study.coding import Coding, Variable
from swapstack.study.networks import Convolutional, Dense
from swapstack.study.settings import Settings
from swapstack.study.split import Split

MASK_WEIGHT = 0.1
KL_WEIGHT = 0.3  # of the mean over the latent's dimensions
LEARNING_RATE = 0.003
CONDITION = 64  # the width at which the decoder is told the mask
PREDICT_ROWS = 1024


class Model(nn.Module):
    """Cells are `(samples, variables, steps)` and filled. `observed` is 0 or 1, of that shape."""

    fill: Tensor  # (variables, 1)
    share: Tensor  # (variables, 1) of the training cells that are observed

    def __init__(
        self, variables: list[Variable], steps: int, configuration: str, settings: Settings
    ) -> None:
        super().__init__()
        self.settings, self.coding = settings, Coding(variables)
        self.manners = MANNERSLoss(configuration) if configuration in MODES else None
        self.swap = SwapNoise(settings.swap_rate)
        self.register_buffer("fill", torch.tensor([[variable.fill] for variable in variables]))
        self.register_buffer("share", torch.tensor([[variable.share] for variable in variables]))

        channels, cells = len(self.coding.column), len(variables) * steps
        # A latent wider than the sample could copy it, whatever the loss.
        self.latent = min(settings.latent, max(cells, 8))
        self.condition = nn.Linear(cells, CONDITION) if settings.mask == "condition" else None
        code = self.latent * (2 if settings.variational else 1)
        told = self.latent + (CONDITION if self.condition else 0)
        sizes = channels, code, told, channels + len(variables), settings.width
        self.network = Dense(*sizes) if steps == 1 else Convolutional(*sizes, steps)

    def encode(self, cells: Tensor, observed: Tensor) -> tuple[Tensor, Tensor | None]:
        """The latent and, in a variational model, the log of its variance."""
        shown = torch.ones_like(observed) if self.settings.mask == "none" else observed
        code = self.network.encode(self.coding(cells), shown.index_select(1, self.coding.column))
        if self.settings.variational:
            return code[:, : self.latent].float(), code[:, self.latent :].float().clamp(-12, 8)
        return code.relu(), None

    def decode(self, latent: Tensor, observed: Tensor) -> tuple[Tensor, Tensor]:
        """The outputs for the values, and the mask's logits. Only a condition reads `observed`."""
        if self.condition:
            latent = torch.cat([latent, self.condition(observed.flatten(1))], dim=1)
        outputs = self.network.decode(latent).float()
        return outputs[:, : -len(self.fill)], outputs[:, -len(self.fill) :]

    def loss(self, cells: Tensor, observed: Tensor) -> Tensor:
        latent, log_variance = self.encode(*self.corrupt(cells, observed))
        loss = cells.new_zeros(())
        if log_variance is not None:
            loss += KL_WEIGHT * (latent.square() + log_variance.exp() - log_variance - 1).mean() / 2
            latent = latent + torch.randn_like(latent) * (log_variance / 2).exp()
        outputs, logits = self.decode(latent, observed)
        if self.settings.mask != "none":
            loss += MASK_WEIGHT * mask_loss(logits, observed, self.share)
        errors = self.coding.errors(outputs, cells)
        return loss + (self.manners(errors, observed) if self.manners else errors.mean())

    def corrupt(self, cells: Tensor, observed: Tensor) -> tuple[Tensor, Tensor]:
        """Swap or hide whole variables of a sample: a lone step is too easy to restore."""
        if self.settings.swap_rate:
            cells, observed = self.swap(torch.stack([cells, observed], dim=2)).unbind(2)
        kept = torch.rand_like(cells[..., :1]) >= self.settings.hide_rate
        return cells.where(kept, self.fill), observed * kept


def mask_loss(logits: Tensor, observed: Tensor, share: Tensor) -> Tensor:
    """BCE in which a variable's observed cells weigh as much, in all, as its missing ones."""
    weight = 0.5 / (1 - share).lerp(share, observed)
    return F.binary_cross_entropy_with_logits(logits, observed, weight)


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
            self.model = Model(split.variables, cells.shape[2], configuration, settings).to(device)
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
        mask = None if self.model.settings.mask == "none" else (logits > 0).numpy(force=True)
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
            if model.settings.mask != "none":
                # The balanced loss took the odds of being observed out of the logits.
                missing = torch.rand_like(logits) >= (logits + model.share.logit()).sigmoid()
                cells[missing] = torch.nan
        return cells.numpy(force=True)
