"""Time to the held-out denoising loss that the winner's recipe reaches in 50 epochs.

Both sides train the same 3 x 512 network on the same loss. The recipe is plain SGD at batch 128,
from a rate of 0.003 that falls by 0.5% an epoch. Its loss is summed over a row's columns: as a
mean, it would learn far more slowly at that rate. Usage: convergence.py PORTO_FOLDER
"""

import sys
from functools import partial
from pathlib import Path

import torch
from common import header, porto, row, seconds
from torch import Tensor

from swapstack.config.settings import AutoencoderSettings
from swapstack.learners.dae import autoencoder, train_autoencoder
from swapstack.learners.nets import loaded
from swapstack.nn.autoencoder import Autoencoder
from swapstack.nn.device import seeded


def recipe(model: Autoencoder, cells: Tensor) -> None:
    optimizer = torch.optim.SGD(model.parameters(), 0.003, fused=True)
    for _ in range(50):
        for batch in cells[torch.randperm(len(cells))].split(128):
            optimizer.zero_grad()
            (model.loss(batch) * cells.shape[1]).backward()
            optimizer.step()
        optimizer.param_groups[0]["lr"] *= 0.995


@torch.no_grad()
def held_out_loss(model: Autoencoder, cells: Tensor) -> float:
    with seeded(0, cells.device):
        return model.train().loss(cells).item()


def main(folder: Path) -> None:
    torch.manual_seed(0)
    data = porto(folder)
    layout, cells = data.encoder.layout, torch.tensor(data.cells)[torch.randperm(len(data.cells))]
    held_out, training = cells.tensor_split([len(cells) // 10])
    header("Loss", "Recipe's loss", "Seconds", "Ours", "Epochs", "Seconds", "Times faster")
    for loss in ("mse", "manners"):
        settings = AutoencoderSettings(hidden=[512] * 3, loss=loss)
        model = autoencoder(layout, settings)
        slow = seconds(partial(recipe, model, training))
        goal = held_out_loss(model, held_out)
        for settings.epochs in range(1, 51):  # a whole schedule each time, from new weights
            trained = {}
            fast = seconds(lambda: trained.update(train_autoencoder(training, layout, settings, 0)))  # noqa: B023
            if (reached := held_out_loss(loaded(model, trained), held_out)) <= goal:
                break
        row(
            f"`{loss}`",
            f"{goal:.4f}",
            f"{slow:.1f}",
            f"{reached:.4f}",
            settings.epochs,
            f"{fast:.1f}",
            f"{slow / fast:.1f}",
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
