"""Training steps on devices other than the processor."""

import pytest
import torch
from tables import competition, run, scores

from swapstack.config.load import Options, load
from swapstack.learners import LEARNERS
from swapstack.learners.dae import autoencoder
from swapstack.nn import train
from swapstack.nn.device import precision
from swapstack.pipeline.run import Run

needs_a_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
META = torch.device("meta")  # it has no values: reading one, or mixing in a host tensor, raises


@pytest.fixture
def stages(tmp_path):
    competition("multiclass")
    return Run(load(Options(preset="quick")), tmp_path, None).stages


@pytest.mark.parametrize("name", ["embedding", "dae_net"])
def test_a_supervised_epoch_never_waits_for_the_host(stages, name):
    learner = LEARNERS[name](stages.data, stages.config, META)
    trainer = learner.trainer(learner.parts()[0], {})
    assert trainer.epoch(0).is_meta
    assert all(weight.grad.is_meta for weight in trainer.bag.live.parameters())


@pytest.mark.parametrize("loss", ["mse", "mse_bce", "manners"])
def test_an_autoencoders_epoch_never_waits_for_the_host(stages, loss):
    settings = stages.config.dae.model_copy(update={"loss": loss})
    model = autoencoder(stages.data.encoder.layout, settings).to(META)
    cells, rows = torch.from_numpy(stages.data.cells).to(META), torch.arange(100, device=META)
    trainer = train.Trainer(
        model, lambda batch: model.loss(cells[batch]), rows, train.Schedule(1, 50, 0.01)
    )
    assert trainer.epoch(0).is_meta


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_mixed_precision_learns(dtype, monkeypatch):
    """The processor's autocast and loss scaling stand in for a card's."""
    monkeypatch.setattr(train, "precision", lambda device: dtype)
    competition()
    assert run() == 0
    assert min(scores().values()) > 0.8


@needs_a_gpu
def test_a_run_on_the_gpus_scores_as_one_on_the_processor():
    competition("binary", 3000)
    assert run("--device", "cuda") == run(output="processor") == 0
    assert scores() == pytest.approx(scores("processor"), abs=0.03)


@needs_a_gpu
def test_precision_fits_the_card():
    native = torch.cuda.get_device_capability(0) >= (8, 0)
    assert precision(torch.device("cuda", 0)) == (torch.bfloat16 if native else torch.float16)
