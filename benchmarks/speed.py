"""Training speed against pytorch-tabular and a bare loop; GaussRank against scikit-learn.

Both sides get the same demo rows, layers and batch size. They take turns, an epoch each, and a
rate is that of the median epoch.
"""

import logging
import subprocess
import sys
import time
import warnings
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import torch
from common import demo, header, row, seconds
from pytorch_lightning.callbacks import LambdaCallback
from pytorch_tabular import TabularModel
from pytorch_tabular.config import DataConfig, OptimizerConfig, TrainerConfig
from pytorch_tabular.models import CategoryEmbeddingModelConfig
from pytorch_tabular.ssl_models.dae import DenoisingAutoEncoderConfig
from sklearn.preprocessing import QuantileTransformer
from torch import nn

from swapstack import GaussRank
from swapstack.nn.autoencoder import Autoencoder, Encoder
from swapstack.nn.embedding import EmbeddingNetwork
from swapstack.nn.inputs import OneHot
from swapstack.nn.supervised import Regularisation, SupervisedTrainer, Targets
from swapstack.nn.train import Schedule, Trainer
from swapstack.stages.cells import Cells
from swapstack.table.dataset import Dataset

EPOCHS, ROWS = 7, 20_480
Epoch = Callable[[], object]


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
    return partial(SupervisedTrainer(network, data.cells, targets, schedule, fading).epoch, 0)


def our_autoencoder(data: Data, width: int, half: str = "always", batch_size: int = 1024) -> Epoch:
    """With plain layers, as in the peers."""
    encoder = Encoder(data.layout, [width] * 3, residual=False)
    model = Autoencoder(encoder, data.layout, [0.15], "manners", 1).to(data.cells.device)
    rows = torch.arange(len(data.cells), device=data.cells.device)
    schedule = Schedule(EPOCHS, batch_size, 0.001, half=half)
    trainer = Trainer(model, model.loss, rows, schedule, lambda i: model.prepare(data.cells[i]))
    return partial(trainer.epoch, 0)


def bare_autoencoder(data: Data, width: int) -> Epoch:
    """No noise, plain MSE, inputs encoded beforehand."""
    inputs = OneHot(data.layout, 128)(data.cells)
    sizes = pairwise([inputs.shape[1], width, width, width, inputs.shape[1]])
    model = nn.Sequential(*[m for pair in sizes for m in (nn.Linear(*pair), nn.ReLU())][:-1])
    optimizer = torch.optim.Adam(model.parameters(), fused=True)

    def epoch() -> None:
        for batch in inputs[torch.randperm(ROWS)].split(1024):
            optimizer.zero_grad()
            nn.functional.mse_loss(model(batch), batch).backward()
            optimizer.step()

    return epoch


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
        on_train_epoch_start=lambda *_: starts.append(time.perf_counter()),
        on_train_epoch_end=lambda *_: times.append(
            (time.perf_counter() - starts[-1], seconds(ours))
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
    data = Data(demo(ROWS))
    header("Work", "Rows a second", "Peer", "Its rows a second", "Ratio")
    rates = race(our_embedding(data), data, "512-64", 512, supervised=True)
    compare("Embedding net 512-64, batch 512", "pytorch-tabular", *rates)
    rates = race(our_autoencoder(data, 256), data, "256-256-256", 1024, supervised=False)
    compare("Autoencoder 3 x 256, batch 1,024", "pytorch-tabular", *rates)
    both = our_autoencoder(data, 1500, half="never"), bare_autoencoder(data, 1500)
    ours, theirs = ROWS / np.median([list(map(seconds, both)) for _ in range(EPOCHS)], axis=0)
    compare("Autoencoder 3 x 1500, float32", "a bare torch loop", ours, theirs)

    table = demo(595_212, 892_816).table
    numbers = table.numbers[:, ["_bin" not in name for name in table.schema.numeric]]
    ours, theirs = (
        len(numbers) / median(seconds(partial(scaler.fit_transform, numbers)) for _ in range(3))
        for scaler in (GaussRank(), QuantileTransformer(output_distribution="normal"))
    )
    work = f"GaussRank, {len(numbers):,} x {numbers.shape[1]}"
    compare(work, "`QuantileTransformer`", ours, theirs)

    command = partial(
        subprocess.run,
        [sys.executable, "-m", "swapstack", "--help"],
        capture_output=True,
        check=True,
    )
    print(f"\n`swapstack --help`: {median(seconds(command) for _ in range(9)):.2f} s")


if __name__ == "__main__":
    main()
