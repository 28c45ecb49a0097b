"""What a training step asks of a GPU: how many kernels, in which precision, and no waiting."""

import numpy as np
import pytest
import simulated_gpu as gpu
import torch
from tables import rows

from swapstack.guess.frames import fit_schema, to_table
from swapstack.nn import nearest, train
from swapstack.nn.autoencoder import Autoencoder, Encoder
from swapstack.nn.embedding_network import EmbeddingNetwork
from swapstack.nn.head import FineTuned, Frozen
from swapstack.nn.supervised import Regularisation, SupervisedTrainer, Targets
from swapstack.stages import neighbour_model
from swapstack.stages.cells import Cells
from swapstack.task.labels import Labels

GPU = torch.device("cuda:1")
FRAME = rows(160).drop(columns=["id", "y"])
TABLE = to_table(fit_schema(FRAME), FRAME)
LAYOUT = Cells(TABLE).layout
CELLS = torch.from_numpy(Cells(TABLE)(TABLE)).to(GPU)


def supervised(network, half="auto"):
    ones = torch.ones(len(CELLS), 1, device=GPU)
    targets = Targets(ones, "binary", ones[0], ones, ones)
    schedule = train.Schedule(2, 10, 0.01, half=half)
    return SupervisedTrainer(network, CELLS, targets, schedule, Regularisation(1, 0.1, abs, 1))


def autoencoder(loss):
    model = Autoencoder(Encoder(LAYOUT, [8, 8]), LAYOUT, [0.1], loss, 1).to(GPU)
    numbers = torch.arange(len(CELLS), device=GPU)
    schedule = train.Schedule(2, 10, 0.01, half="always")
    return train.Trainer(model, model.loss, numbers, schedule, lambda i: model.prepare(CELLS[i]))


def launches_per_step(trainer):
    trainer.epoch(0)  # the first step also sets up the optimizer
    for counter in (gpu.launches, gpu.syncs, gpu.flops):
        counter.clear()
    trainer.epoch(1)
    return gpu.launches.total() / trainer.batches


def encoder():
    return Encoder(LAYOUT, [64, 64]).eval()


TRAINERS = {
    "embedding": (lambda: supervised(EmbeddingNetwork(LAYOUT, 0, 1, 1, [32], [64], 0.1)), 65),
    "fine-tuned": (lambda: supervised(FineTuned(encoder(), LAYOUT, 0, 1, [], 0.1), "always"), 110),
    "frozen": (lambda: supervised(Frozen(encoder(), LAYOUT, 0, 1, [8], 0.1, 1)), 45),
    "mse": (lambda: autoencoder("mse"), 120),
    "mse_bce": (lambda: autoencoder("mse_bce"), 135),
    "manners": (lambda: autoencoder("manners"), 150),
}


@pytest.mark.parametrize("name", TRAINERS)
def test_an_epoch_launches_few_kernels_and_never_waits_for_the_host(name):
    make, most = TRAINERS[name]
    assert 20 < launches_per_step(make()) < most
    assert not +gpu.syncs


def test_a_step_of_kriging_launches_few_kernels(monkeypatch):
    def fit(trainer, label):
        counts.extend([launches_per_step(trainer), gpu.syncs.total()])

    counts = []
    monkeypatch.setattr(train.Trainer, "fit", fit)
    labels = Labels(np.arange(160) % 2, "binary", 1, np.arange(160) % 10, None)
    neighbour_model.NeighbourModel(4, "full", 10, 8).fit(CELLS.nan_to_num(), labels, 0)
    launches, waits = counts
    assert 20 < launches < 200
    assert waits <= 1  # in the search, which serves ten steps


def test_the_index_for_many_points_finds_what_it_does_on_the_cpu(monkeypatch):
    monkeypatch.setattr(nearest, "EXACT_POINTS", 100)
    monkeypatch.setattr(nearest, "CELL_POINTS", 50)
    points, folds = torch.randn(600, 3, generator=torch.manual_seed(0)), torch.arange(600) % 5
    expected = nearest.nearest(points, points, 4, (folds, folds))
    points, folds = points.to(GPU), folds.to(GPU)
    assert torch.equal(nearest.nearest(points, points, 4, (folds, folds)).cpu(), expected)


def test_a_frozen_encoder_runs_in_half_precision():
    launches_per_step(TRAINERS["frozen"][0]())
    assert gpu.flops[torch.float16] > 0.7 * gpu.flops.total()


@pytest.mark.parametrize(("limit", "dtype"), [(10**6, torch.float32), (100, torch.float16)])
def test_only_a_large_network_trains_in_half_precision(limit, dtype, monkeypatch):
    monkeypatch.setattr(train, "HALF_WEIGHTS", limit)
    launches_per_step(TRAINERS["embedding"][0]())
    assert list(gpu.flops) == [dtype]


def test_the_wide_layers_are_aligned_for_tensor_cores():
    model = autoencoder("manners").model
    assert model.encoder.first.in_features % 8 == model.output.out_features % 8 == 0
    assert Frozen(encoder(), LAYOUT, 3, 1, [], 0, 1).head.linear.weight.shape[2] % 8 == 0


def test_the_simulation_refuses_what_cuda_would():
    for stray in (CELLS.cpu(), CELLS.to("cuda:0")):
        with pytest.raises(RuntimeError, match="one device"):
            CELLS + stray
    with pytest.raises(TypeError, match="numpy"):
        CELLS.numpy()
