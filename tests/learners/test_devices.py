"""Training steps on devices other than the CPU."""

import json
from pathlib import Path

import pytest
import torch
from tables import competition, run, scores

from swapstack.errors import InputError
from swapstack.nn import device, train

needs_a_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16])
def test_each_precision_learns(dtype, monkeypatch):
    """The CPU's autocast and loss scaling stand in for a GPU's."""
    monkeypatch.setattr(
        train, "precision", lambda _, half: torch.float32 if half == "never" else dtype
    )
    competition()
    assert run() == 0
    assert min(scores().values()) > 0.8
    assert json.loads(Path("run/summary.json").read_text())["device"] == "cpu"


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU")
def test_a_gpu_that_is_counted_and_does_not_work_is_left_out(monkeypatch, capsys):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    device._works.cache_clear()
    assert device.devices("auto") == [torch.device("cpu")]
    assert "cuda:0 does not work" in capsys.readouterr().err
    with pytest.raises(InputError, match="no working device 'cuda'"):
        device.devices("cuda")


@needs_a_gpu
def test_a_run_on_the_gpus_scores_as_one_on_the_cpu():
    competition("binary", 3000)
    standard = ["--preset", "standard"]
    assert run(*standard, "--device", "cuda") == run(*standard, output="cpu") == 0
    assert scores() == pytest.approx(scores("cpu"), abs=0.03)


@needs_a_gpu
def test_precision_fits_the_gpu():
    native = torch.cuda.get_device_capability(0) >= (8, 0)
    assert device.precision(torch.device("cuda", 0)) == (
        torch.bfloat16 if native else torch.float16
    )
