"""On a GPU: a 3 x 1024 autoencoder against a bare loop, then `full` on full-size demo data."""

from statistics import median

import torch
from common import demo, header, row, seconds
from loops import bare_autoencoder, our_autoencoder
from scale import demo_run

from swapstack.nn.device import devices, half_precision
from swapstack.stages.cells import Cells

TRAIN_ROWS, TEST_ROWS = 595_212, 892_816


def race(gpu: torch.device, rows: int, width: int = 1024) -> None:
    table = demo(rows).table
    encode = Cells(table)
    cells = torch.from_numpy(encode(table)).to(gpu)
    header("Batch", "Rows a second", "A bare loop's", "Ratio")
    for batch in (2048, 8192):
        rates = []
        for loop in (our_autoencoder, bare_autoencoder):
            epoch = loop(cells, encode.layout, width, batch, half=True)
            rates.append(len(cells) / median(seconds(epoch) for _ in range(3)))  # once warm
        row(batch, f"{rates[0]:,.0f}", f"{rates[1]:,.0f}", f"{rates[0] / rates[1]:.2f}")


def main() -> None:
    gpus = devices("cuda")
    print(f"{len(gpus)} x {torch.cuda.get_device_name(gpus[0])}, {half_precision(gpus[0])}")
    race(gpus[0], TRAIN_ROWS)
    torch.cuda.empty_cache()
    taken, memory = demo_run(TRAIN_ROWS, TEST_ROWS, "--preset", "full")
    print(f"\n`--preset full`: {taken / 60:.1f} minutes, and {memory:.1f} GB")


if __name__ == "__main__":
    main()
