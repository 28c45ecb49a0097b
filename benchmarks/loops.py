"""An epoch of our autoencoder and one of a bare torch loop, for speed.py and gpu.py to time."""

from collections.abc import Callable
from itertools import pairwise

import torch
from torch import Tensor, nn

from swapstack.nn.autoencoder import Autoencoder, Encoder
from swapstack.nn.device import autocast, half_precision
from swapstack.nn.inputs import Layout, OneHot, aligned
from swapstack.nn.train import Schedule, Trainer

Epoch = Callable[[], float]  # returning the loss waits for the GPU


def our_autoencoder(cells: Tensor, layout: Layout, width: int, batch: int, half: bool) -> Epoch:
    """With three plain layers, as in the peers."""
    encoder = Encoder(layout, [width] * 3, residual=False)
    model = Autoencoder(encoder, layout, [0.15], "manners", 1).to(cells.device)
    rows = torch.arange(len(cells), device=cells.device)
    schedule = Schedule(1, batch, 0.001, anneal=False, half="always" if half else "never")
    trainer = Trainer(model, model.loss, rows, schedule, lambda i: model.prepare(cells[i]))
    return lambda: trainer.epoch(0).item()


def bare_autoencoder(cells: Tensor, layout: Layout, width: int, batch: int, half: bool) -> Epoch:
    """No noise, normalisation or waves; plain MSE, on inputs that were encoded beforehand."""
    device = cells.device
    inputs = aligned(OneHot(layout, 128).to(device)(cells))
    sizes = pairwise([inputs.shape[1], width, width, width, inputs.shape[1]])
    layers = [layer for pair in sizes for layer in (nn.Linear(*pair), nn.ReLU())]
    model = nn.Sequential(*layers[:-1]).to(device)
    optimizer = torch.optim.Adam(model.parameters(), fused=True)
    dtype = half_precision(device) if half else torch.float32

    def epoch() -> float:
        for clean in inputs[torch.randperm(len(inputs), device=device)].split(batch):
            optimizer.zero_grad()
            with autocast(device, dtype):
                loss = nn.functional.mse_loss(model(clean), clean)
            loss.backward()
            optimizer.step()
        return loss.item()

    return epoch
