"""Training steps on devices other than the CPU."""

import json
from pathlib import Path

import pytest
import torch
from tables import competition, run, scores

from swapstack.cli import main
from swapstack.errors import InputError
from swapstack.nn import device, train

needs_a_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_each_precision_learns(dtype, monkeypatch):
    """Whatever this CPU has. tests/gpu trains in float16."""
    monkeypatch.setattr(train, "half_precision", lambda _: dtype)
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


@pytest.mark.parametrize(
    ("setting", "at_push", "on_cpu"),
    [
        ("{bootstrap_type='Poisson'}", 0, 2),
        ("{subsample=0.5, monotone_constraints=[1, 0]}", 0, 0),
        ("{bootstrap_type='Poisson', colsample_bylevel=0.5}", 2, 2),
        ("{depth=99}", 2, 2),
    ],
)
def test_catboosts_settings_are_checked_before_any_training(setting, at_push, on_cpu):
    pytest.importorskip("catboost")
    competition(count=200)
    options = [
        "--set=learners=['catboost']",
        f"--set=catboost={setting}",
        "--set=catboost.rounds=5",
    ]
    assert main(["push", "--dry-run", "--output=pushed", "--set=slug=a", *options]) == at_push
    assert run(*options) == on_cpu
    assert Path("run").exists() == (on_cpu == 0)


@needs_a_gpu
def test_a_run_on_the_gpus_scores_as_one_on_the_cpu():
    competition("binary", 3000)
    standard = ["--preset", "standard"]
    assert run(*standard, "--device", "cuda") == run(*standard, output="cpu") == 0
    assert scores() == pytest.approx(scores("cpu"), abs=0.03)


@needs_a_gpu
def test_precision_fits_the_gpu():
    native = torch.cuda.get_device_capability(0) >= (8, 0)
    assert device.half_precision(torch.device("cuda", 0)) == (
        torch.bfloat16 if native else torch.float16
    )
