"""Encoders and decoders: dense for a table, convolutional for time series.

`encode` takes channels `(samples, inputs, steps)`, and a mask of that shape which says which of
them to trust. `decode` gives `(samples, outputs, steps)`.
"""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

# How fast the weight of an observation grows towards the end of the series: the three weighted
# means are the plain one, a recent one, and nearly the last value.
RECENCY = (0.0, 4.0, 30.0)


class Dense(nn.Module):
    def __init__(self, inputs: int, code: int, latent: int, outputs: int, width: int) -> None:
        super().__init__()
        hidden = 8 * width
        self.encoder = nn.Sequential(
            nn.Linear(2 * inputs, hidden), nn.ReLU(), nn.Linear(hidden, code)
        )
        self.decoder = nn.Sequential(
            nn.Linear(latent, hidden), nn.ReLU(), nn.Linear(hidden, outputs)
        )

    def encode(self, channels: Tensor, mask: Tensor) -> Tensor:
        return self.encoder(torch.cat([channels, mask], dim=1)[..., 0])

    def decode(self, latent: Tensor) -> Tensor:
        return self.decoder(latent)[..., None]


class Convolutional(nn.Module):
    """Three convolutions that each halve time, beside a shortcut over whole series; and a mirror.

    A convolution must learn anew, for every step, to carry a lone observation to the latent. The
    shortcut hands over each channel's weighted means and its count, wherever they were observed.
    """

    recency: Tensor  # (steps, 3)

    def __init__(
        self, inputs: int, code: int, latent: int, outputs: int, width: int, steps: int
    ) -> None:
        super().__init__()
        self.steps, self.short = steps, math.ceil(steps / 8)
        age = torch.linspace(-1, 0, steps)
        self.register_buffer("recency", (age[:, None] * torch.tensor(RECENCY)).exp())

        self.down, self.up = nn.Sequential(), nn.Sequential()
        for before, after in [(2 * inputs, width), (width, width), (width, outputs)]:
            self.down.extend([nn.Conv1d(before, width, 4, stride=2, padding=1), nn.ReLU()])
            self.up.extend([nn.ReLU(), nn.ConvTranspose1d(width, after, 4, stride=2, padding=1)])
        self.to_code = nn.Linear(width * self.short + inputs * (len(RECENCY) + 1), code)
        self.from_latent = nn.Linear(latent, width * self.short)
        self.trends = nn.Linear(latent, outputs * len(RECENCY))

    def encode(self, channels: Tensor, mask: Tensor) -> Tensor:
        with torch.autocast(mask.device.type, enabled=False):  # float16 rounds old weights to 0
            means = (channels * mask) @ self.recency / (mask @ self.recency).clamp(min=1e-20)
        stacked = F.pad(torch.cat([channels, mask], dim=1), (0, 8 * self.short - self.steps))
        features = [self.down(stacked).flatten(1), means.flatten(1), mask.sum(2).log1p() / 2]
        return self.to_code(torch.cat(features, dim=1))

    def decode(self, latent: Tensor) -> Tensor:
        detail = self.up(self.from_latent(latent).unflatten(1, (-1, self.short)))
        trends = self.trends(latent).unflatten(1, (-1, len(RECENCY))) @ self.recency.T
        return detail[..., : self.steps] + trends
