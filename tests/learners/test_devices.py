"""Training steps on devices other than the processor."""

import json
from collections import Counter
from pathlib import Path

import pytest
import torch
from tables import competition, rows, run, scores
from torch.utils._python_dispatch import TorchDispatchMode

from swapstack.errors import InputError
from swapstack.guess.frames import fit_schema, to_table
from swapstack.nn import device, train
from swapstack.nn.autoencoder import Autoencoder, Encoder
from swapstack.nn.embedding import EmbeddingNetwork
from swapstack.nn.head import FineTuned, Frozen
from swapstack.nn.supervised import Regularisation, SupervisedTrainer, Targets
from swapstack.stages.cells import Cells

needs_a_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
META = torch.device("meta")  # it has no values: reading one, or mixing in a host tensor, raises
FRAME = rows(100).drop(columns=["id", "y"])
LAYOUT = Cells(to_table(fit_schema(FRAME), FRAME)).layout
NETWORKS = {
    "embedding": lambda: EmbeddingNetwork(LAYOUT, 2, 3, 1, [32], [64], 0.1),
    "fine-tuned": lambda: FineTuned(Encoder(LAYOUT, [8, 8]), LAYOUT, 2, 3, [], 0.1),
    "frozen": lambda: Frozen(Encoder(LAYOUT, [8, 8]).eval(), LAYOUT, 2, 3, [8], 0.1, 1),
}


def supervised_trainer(name):
    inputs, outcomes, weights = (torch.empty(640, width, device=META) for width in (6, 3, 1))
    targets = Targets(outcomes, "multiclass", outcomes[0], weights, weights)
    regularisation = Regularisation(1, 0.1, lambda epoch: 1, 1)
    schedule = train.Schedule(1, 40, 0.01)
    return SupervisedTrainer(NETWORKS[name](), inputs, targets, schedule, regularisation)


@pytest.mark.parametrize("name", NETWORKS)
def test_a_supervised_epoch_never_waits_for_the_host(name):
    trainer = supervised_trainer(name)
    assert trainer.epoch(0).is_meta
    assert all(w.grad.is_meta for w in trainer.network.parameters() if w.requires_grad)


def test_a_step_of_the_embedding_network_launches_few_operations():
    class Counting(TorchDispatchMode):
        def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
            launched[operation] += not operation.is_view
            return operation(*args, **kwargs or {})

    launched, trainer = Counter(), supervised_trainer("embedding")
    trainer.optimizer.step = lambda: None  # one fused launch on a card
    with Counting():
        trainer.epoch(0)
    assert 20 < launched.total() / trainer.batches < 85


@pytest.mark.parametrize("loss", ["mse", "mse_bce", "manners"])
def test_an_autoencoders_epoch_never_waits_for_the_host(loss):
    model = Autoencoder(Encoder(LAYOUT, [8, 8]), LAYOUT, [0.1] * 4, loss, 1).to(META)
    cells, numbers = torch.empty(100, 4, device=META), torch.arange(100, device=META)
    schedule = train.Schedule(1, 50, 0.01)
    trainer = train.Trainer(model, model.loss, numbers, schedule, lambda r: model.prepare(cells[r]))
    assert trainer.epoch(0).is_meta
    assert model.encoder.first.in_features % 8 == model.output.out_features % 8 == 0


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16])
def test_each_precision_learns(dtype, monkeypatch):
    """The processor's autocast and loss scaling stand in for a card's."""
    monkeypatch.setattr(
        train, "precision", lambda _, half: torch.float32 if half == "never" else dtype
    )
    competition()
    assert run() == 0
    assert min(scores().values()) > 0.8
    assert json.loads(Path("run/summary.json").read_text())["device"] == "cpu"


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU")
def test_a_card_that_is_counted_and_does_not_work_is_left_out(monkeypatch, capsys):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    device._works.cache_clear()
    assert device.devices("auto") == [torch.device("cpu")]
    assert "cuda:0 does not work" in capsys.readouterr().err
    with pytest.raises(InputError, match="no working device 'cuda'"):
        device.devices("cuda")


@needs_a_gpu
def test_a_run_on_the_gpus_scores_as_one_on_the_processor():
    competition("binary", 3000)
    standard = ["--preset", "standard"]
    assert run(*standard, "--device", "cuda") == run(*standard, output="processor") == 0
    assert scores() == pytest.approx(scores("processor"), abs=0.03)


@needs_a_gpu
def test_precision_fits_the_card():
    native = torch.cuda.get_device_capability(0) >= (8, 0)
    assert device.precision(torch.device("cuda", 0)) == (
        torch.bfloat16 if native else torch.float16
    )
