"""An autoencoder of cells and their missing-value mask, plain or variational."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from swapstack.nn.manners import MODES, MANNERSLoss
from swapstack.nn.noise import SwapNoise
from swapstack.study.coding import Coding, Variable
from swapstack.study.series import Convolutional, Dense

MASK_WEIGHT = 0.1
KL_WEIGHT = 0.3  # of the mean over the latent's dimensions
CONDITION = 64  # the width at which the decoder is told the mask


class MaskedAutoencoder(nn.Module):
    """Cells are `(samples, variables, steps)` and filled. `observed` is 0 or 1, of that shape.

    A `loss` that is a mode of MANNERS covers observed cells, and any other covers all. The mask
    goes to the encoder ("stacked"), to the decoder too ("condition"), or to neither ("none").
    """

    fill: Tensor  # (variables, 1)
    share: Tensor  # (variables, 1) of the training cells that are observed

    def __init__(
        self,
        variables: list[Variable],
        steps: int,
        loss: str,
        *,
        mask: str,
        variational: bool,
        width: int,
        latent: int,
        hide_rate: float,
        swap_rate: float,
    ) -> None:
        super().__init__()
        self.mask, self.variational, self.coding = mask, variational, Coding(variables)
        self.manners = MANNERSLoss(loss) if loss in MODES else None
        self.hide_rate, self.swap_rate, self.swap = hide_rate, swap_rate, SwapNoise(swap_rate)
        self.register_buffer("fill", torch.tensor([[variable.fill] for variable in variables]))
        self.register_buffer("share", torch.tensor([[variable.share] for variable in variables]))

        channels, cells = len(self.coding.column), len(variables) * steps
        # A latent wider than the sample could copy it, whatever the loss.
        self.latent = min(latent, max(cells, 8))
        self.condition = nn.Linear(cells, CONDITION) if mask == "condition" else None
        code = self.latent * (2 if variational else 1)
        told = self.latent + (CONDITION if self.condition else 0)
        sizes = channels, code, told, channels + len(variables), width
        self.network = Dense(*sizes) if steps == 1 else Convolutional(*sizes, steps)

    def encode(self, cells: Tensor, observed: Tensor) -> tuple[Tensor, Tensor | None]:
        """The latent and, in a variational model, the log of its variance."""
        shown = torch.ones_like(observed) if self.mask == "none" else observed
        code = self.network.encode(self.coding(cells), shown.index_select(1, self.coding.column))
        if self.variational:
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
        if self.mask != "none":
            loss += MASK_WEIGHT * mask_loss(logits, observed, self.share)
        errors = self.coding.errors(outputs, cells)
        return loss + (self.manners(errors, observed) if self.manners else errors.mean())

    def corrupt(self, cells: Tensor, observed: Tensor) -> tuple[Tensor, Tensor]:
        """Swap or hide whole variables of a sample: a lone step is too easy to restore."""
        if self.swap_rate:
            cells, observed = self.swap(torch.stack([cells, observed], dim=2)).unbind(2)
        kept = torch.rand_like(cells[..., :1]) >= self.hide_rate
        return cells.where(kept, self.fill), observed * kept


def mask_loss(logits: Tensor, observed: Tensor, share: Tensor) -> Tensor:
    """BCE in which a variable's observed cells weigh as much, in all, as its missing ones."""
    weight = 0.5 / (1 - share).lerp(share, observed)
    return F.binary_cross_entropy_with_logits(logits, observed, weight)
