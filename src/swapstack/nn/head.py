"""The supervised network on a frozen autoencoder's features."""

from collections.abc import Sequence

from torch import Tensor, nn

from swapstack.nn.autoencoder import Autoencoder
from swapstack.nn.members import Dropout, Linear, mlp
from swapstack.nn.noise import SwapNoise

X = {}

class Features(nn.Module):
    """Cells to centred features, a batch at a time: all rows' features would not fit in memory."""

    def __init__(self, autoencoder: Autoencoder, swap_rate: float) -> None:
        super().__init__()
        self.noise = SwapNoise(swap_rate)
        self.autoencoder = autoencoder.requires_grad_(False)

    def forward(self, cells: Tensor) -> Tensor:
        a = self.autoencoder
        sd = a.spread
        scale = X.get("scale", 1) / (sd * X.get("own", 0.5) + sd.mean() * (1 - X.get("own", 0.5)) + 1e-6)
        return a.features(self.noise(cells)).sub_(a.centre).mul_(scale)


class Head(nn.Module):
    """Features `(rows, features)` to scores `(members, rows, outputs)`."""

    def __init__(
        self, features: int, outputs: int, members: int, hidden: Sequence[int], dropout: float
    ) -> None:
        super().__init__()
        self.drop = Dropout(X.get("indrop", 0))
        self.hidden = mlp(members, [features, *hidden], dropout)
        self.output = Linear(members, [features, *hidden][-1], outputs, gain=0.1)
        if X.get("wide"):
            self.wide = Linear(members, features, outputs, gain=0)

    def forward(self, features: Tensor) -> Tensor:
        features = self.drop(features)
        out = self.output(self.hidden(features))
        return out + self.wide(features) * X["wide"] if X.get("wide") else out
