"""On a GPU: a 3 x 1024 autoencoder against a bare loop, then `full` on full-size demo data."""

from itertools import pairwise
from statistics import median

import torch
from common import demo, header, row, seconds
from scale import demo_run
from torch import Tensor, nn

from swapstack.nn.autoencoder import Autoencoder, Encoder
from swapstack.nn.device import autocast, devices, precision
from swapstack.nn.train import Schedule, Trainer
from swapstack.stages.cells import Cells

WIDTH = 1024


def bare_epoch(model: nn.Module, optimizer: torch.optim.Adam, inputs: Tensor, size: int) -> float:
    """No noise, plain MSE, inputs encoded beforehand."""
    for rows in torch.randperm(len(inputs), device=inputs.device).split(size):
        optimizer.zero_grad()
        with autocast(inputs.device, precision(inputs.device)):
            loss = nn.functional.mse_loss(model(inputs[rows]), inputs[rows])
        loss.backward()
        optimizer.step()
    return loss.item()


def rates(cells: Tensor, encode: Cells, size: int) -> tuple[float, float]:
    """Ours and the bare loop's. `item` waits for the card, and the median leaves out warming up."""
    encoder = Encoder(encode.layout, [WIDTH] * 3, residual=False)
    model = Autoencoder(encoder, encode.layout, [0.15], "manners", 1).to(cells.device)
    rows, inputs = torch.arange(len(cells), device=cells.device), encoder.one_hot(cells)
    schedule = Schedule(3, size, 0.001)
    trainer = Trainer(model, model.loss, rows, schedule, lambda i: model.prepare(cells[i]))
    sizes = pairwise([inputs.shape[1], WIDTH, WIDTH, WIDTH, inputs.shape[1]])
    layers = [module for pair in sizes for module in (nn.Linear(*pair), nn.ReLU())]
    bare = nn.Sequential(*layers[:-1]).to(cells.device)
    optimizer = torch.optim.Adam(bare.parameters(), fused=True)
    epochs = lambda: trainer.epoch(0).item(), lambda: bare_epoch(bare, optimizer, inputs, size)
    return tuple(len(rows) / median(seconds(epoch) for _ in range(3)) for epoch in epochs)


def main() -> None:
    card, table = devices("cuda")[0], demo(595_212, 892_816).table
    encode = Cells(table)
    cells = torch.from_numpy(encode(table)).to(card)
    print(f"{torch.cuda.device_count()} x {torch.cuda.get_device_name(card)}, {precision(card)}")
    header("Batch", "Rows a second", "A bare loop's", "Ratio")
    for size in (2048, 8192):
        ours, bare = rates(cells, encode, size)
        row(size, f"{ours:,.0f}", f"{bare:,.0f}", f"{ours / bare:.2f}")
    taken, memory = demo_run(595_212, 892_816, "--preset", "full")
    print(f"\n`--preset full`: {taken / 60:.1f} minutes, and {memory:.1f} GB")


if __name__ == "__main__":
    main()
