"""On a GPU: the 3 x 1500 autoencoder's rate, then `--preset full` on full-size demo data."""

import torch
from common import demo, header, row, seconds
from scale import demo_run

from swapstack.nn.autoencoder import Autoencoder
from swapstack.nn.device import devices, precision
from swapstack.nn.train import Schedule, Trainer


def main() -> None:
    card, data = devices("cuda")[0], demo(595_212, 892_816)
    cells, rows = torch.tensor(data.cells).to(card), torch.arange(len(data.cells), device=card)
    print(f"{torch.cuda.device_count()} x {torch.cuda.get_device_name(card)}, {precision(card)}\n")
    header("Batch", "Rows a second")
    for batch_size in (2048, 8192, 32768):
        model = Autoencoder(data.encoder.layout, [1500] * 3).to(card)
        schedule = Schedule(4, batch_size, 0.001)
        trainer = Trainer(model, lambda batch, m=model: m.loss(cells[batch]), rows, schedule)
        # `item` waits for the card. The first epoch, which warms it up, is left out.
        times = [seconds(lambda t=trainer, e=epoch: t.epoch(e).item()) for epoch in range(4)]
        row(batch_size, f"{3 * len(rows) / sum(times[1:]):,.0f}")
    taken, memory = demo_run(595_212, 892_816, "--preset", "full")
    print(f"\n`--preset full`: {taken / 60:.1f} minutes, and {memory:.1f} GB in the main process")


if __name__ == "__main__":
    main()
