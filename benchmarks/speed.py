"""Training speed against pytorch-tabular and a bare loop; GaussRank against scikit-learn.

Both sides get the same demo rows, layers and batch size. They take turns, an epoch each, and a
rate is that of the median epoch. Each has one thread, as a worker does, and is timed by CPU time.
"""

import logging
import subprocess
import sys
import time
import warnings
from collections.abc import Callable
from functools import partial
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import torch
from common import demo, header, row, seconds
from loops import Epoch, bare_autoencoder, our_autoencoder
from pytorch_lightning.callbacks import LambdaCallback
from pytorch_tabular import TabularModel
from pytorch_tabular.config import DataConfig, OptimizerConfig, TrainerConfig
from pytorch_tabular.models import CategoryEmbeddingModelConfig
from pytorch_tabular.ssl_models.dae import DenoisingAutoEncoderConfig
from sklearn.preprocessing import QuantileTransformer
from threadpoolctl import threadpool_limits

from swapstack import GaussRank
from swapstack.nn.device import half_precision
from swapstack.nn.embedding_network import EmbeddingNetwork
from swapstack.nn.supervised import Regularisation, SupervisedTrainer, Targets
from swapstack.nn.train import Schedule
from swapstack.stages.cells import Cells
from swapstack.table.dataset import Dataset

EPOCHS, ROWS = 7, 20_480


def cpu_seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


class Data:
    def __init__(self, dataset: Dataset) -> None:
        table = dataset.table[: len(dataset.y)]
        encode = Cells(table)
        self.layout, self.cells = encode.layout, torch.from_numpy(encode(table))
        self.y = torch.tensor(dataset.y).float()


def our_embedding(data: Data) -> Epoch:
    network = EmbeddingNetwork(data.layout, 0, 1, 1, [], [512, 64], dropout=0)  # as in the peer
    everyone = torch.ones_like(data.y)
    targets = Targets(data.y, "binary", torch.zeros(1), everyone, everyone)
    schedule, fading = Schedule(EPOCHS, 512, 0.001), Regularisation(20, 0.15, lambda _: 1, 1)
    trainer = SupervisedTrainer(network, data.cells, targets, schedule, fading)
    return lambda: trainer.epoch(0).item()


def race(ours: Epoch, data: Data, layers: str, batch_size: int, supervised: bool) -> np.ndarray:
    """Our rate and pytorch-tabular's, without its set-up, validation, checkpoints or bar."""
    names, numeric = data.layout.names, data.layout.numeric
    frame = pd.DataFrame(np.nan_to_num(data.cells.numpy(), nan=-1), columns=names)
    frame = frame.astype(dict.fromkeys(names[numeric:], str)).assign(y=data.y[:, 0].long().numpy())
    task = "classification" if supervised else "backbone"
    network = CategoryEmbeddingModelConfig(task=task, layers=layers)
    columns = DataConfig(["y"] if supervised else None, names[:numeric], names[numeric:])
    columns.handle_unknown_categories = columns.handle_missing_values = supervised
    starts, times = [], []
    clock = LambdaCallback(
        on_train_epoch_start=lambda *_: starts.append(time.process_time()),
        on_train_epoch_end=lambda *_: times.append(
            (time.process_time() - starts[-1], cpu_seconds(ours))
        ),
    )
    with TemporaryDirectory() as folder:
        model = TabularModel(
            data_config=columns,
            model_config=network
            if supervised
            else DenoisingAutoEncoderConfig(encoder_config=network, default_noise_probability=0.15),
            optimizer_config=OptimizerConfig(),
            trainer_config=TrainerConfig(
                batch_size=batch_size,
                max_epochs=EPOCHS,
                accelerator="cpu",
                early_stopping=None,
                checkpoints=None,
                load_best=False,
                progress_bar="none",
                trainer_kwargs={
                    "limit_val_batches": 0,
                    "enable_model_summary": False,
                    "default_root_dir": folder,
                },
            ),
            verbose=False,
            suppress_lightning_logger=True,
        )
        (model.fit if supervised else model.pretrain)(frame, frame[:1000], callbacks=[clock])
    return ROWS / np.median(times, axis=0)[::-1]


def compare(work: str, name: str, ours: float, theirs: float) -> None:
    row(work, f"{ours:,.0f}", name, f"{theirs:,.0f}", f"{ours / theirs:.2f}")


def main() -> None:
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    torch.set_num_threads(1)
    threadpool_limits(1)
    data = Data(demo(ROWS))
    header("Work", "Rows a second", "Peer", "Its rows a second", "Ratio")
    rates = race(our_embedding(data), data, "512-64", 512, supervised=True)
    compare("Embedding net 512-64, batch 512", "pytorch-tabular", *rates)
    ours = our_autoencoder(data.cells, data.layout, 256, 1024, half=False)
    rates = race(ours, data, "256-256-256", 1024, supervised=False)
    compare("Autoencoder 3 x 256, batch 1,024", "pytorch-tabular", *rates)
    if half_precision(data.cells.device) == torch.bfloat16:  # as a run trains it
        ours = our_autoencoder(data.cells, data.layout, 256, 1024, half=True)
        rates = race(ours, data, "256-256-256", 1024, supervised=False)
        compare("The same in bfloat16", "pytorch-tabular, in float32", *rates)
    for width, rows in ((256, ROWS), (1500, 3072)):
        arguments = (data.cells[:rows], data.layout, width, 1024)
        epochs = [
            our_autoencoder(*arguments, half=False),
            our_autoencoder(*arguments, half=True),  # as a run trains it
            bare_autoencoder(*arguments, half=False),
        ]
        times = [[cpu_seconds(epoch) for epoch in epochs] for _ in range(EPOCHS)]
        ours, half, bare = rows / np.median(times, axis=0)
        compare(f"Autoencoder 3 x {width}, float32", "a bare torch loop", ours, bare)
        if half_precision(data.cells.device) == torch.bfloat16:
            compare(f"Autoencoder 3 x {width}, bfloat16", "that loop, in float32", half, bare)

    table = demo(200_000).table
    numbers = table.numbers[:, ["_bin" not in name for name in table.schema.numeric]]
    rates = []
    for scaler in (GaussRank(), QuantileTransformer(output_distribution="normal")):
        work = partial(scaler.fit_transform, numbers)
        rates.append(len(numbers) / median(cpu_seconds(work) for _ in range(3)))
    compare(f"GaussRank, {len(numbers):,} x {numbers.shape[1]}", "`QuantileTransformer`", *rates)

    command = partial(
        subprocess.run,
        [sys.executable, "-m", "swapstack", "--help"],
        capture_output=True,
        check=True,
    )
    print(f"\n`swapstack --help`: {median(seconds(command) for _ in range(5)):.2f} s")


if __name__ == "__main__":
    main()
