"""Whole runs in this process, on the second GPU. tests/kaggle has one with worker processes."""

import os
import pickle
import subprocess
import sys
from pathlib import Path

import pytest
import simulated_gpu as gpu
from every_kind import TORCH_MODELS, every_kind
from tables import competition, run, scores, table

from swapstack.nn import train
from swapstack.runs import resources
from swapstack.runs.workers import Local, Worker

pytestmark = pytest.mark.usefixtures("without_plots")


@pytest.fixture
def on_gpu(monkeypatch):
    def on_gpu(*options):
        with monkeypatch.context() as patch:
            worker = Worker("cuda:1", "cuda:1", 1, prefers_gpu=True)
            patch.setattr(resources, "local_workers", lambda *_: [worker])
            patch.setattr(Local, "choices", lambda _, worker, waiting: waiting)
            return run("--device=cuda:1", *options)

    return on_gpu


@pytest.mark.parametrize("task", ["multiclass", "regression"])
def test_every_kind_trains(task, on_gpu):
    competition(task, 200)
    gpu.launches.clear()
    assert on_gpu(*every_kind(), *["--set=mine.kind=lightgbm"] * (task == "multiclass")) == 0
    assert gpu.launches["_linalg_solve_ex"] and gpu.launches["native_batch_norm_backward"]


def test_a_users_model_that_was_left_on_a_gpu_predicts_at_home(on_gpu):
    competition()
    Path("mine.py").write_text(TORCH_MODELS)
    names = ["Model", "WithTorchDevice", "FindsItsOwnDevice"]
    kinds = [f"--set={name}.kind=mine.py:{name}" for name in names]
    assert on_gpu(f"--set=learners={names}", *kinds, "--set=blend.method=mean") == 0
    assert min(scores().values()) > 0.8

    without_simulation = os.environ["PYTHONPATH"].partition(os.pathsep)[2]
    predict = ["predict", "input/test.csv", "--output=run", "--submission=home.csv"]
    at_home = os.environ | {"PYTHONPATH": without_simulation}
    subprocess.run([sys.executable, "-m", "swapstack", *predict], env=at_home, check=True)
    expected = list(table("run/submission.csv")["y"])
    assert list(table("home.csv")["y"]) == pytest.approx(expected, abs=1e-5)


def test_training_that_stopped_on_a_gpu_goes_on_on_the_cpu(on_gpu, monkeypatch):
    competition(count=200)
    options = ["--set=learners=['dae_net']", "--set=checkpoint_seconds=0", "--set=dae.epochs=2"]
    epoch, seen = train.Trainer.epoch, []

    def stopping(trainer, number):
        if trainer.device.type == "cuda" and number == 1:
            raise KeyboardInterrupt
        seen.append((str(trainer.device), number))
        return epoch(trainer, number)

    monkeypatch.setattr(train.Trainer, "epoch", stopping)
    assert on_gpu(*options) == 130
    assert run(*options) == 0
    assert seen[:2] == [("cuda:1", 0), ("cpu", 1)]
    assert scores()["dae_net"] > 0.7


@pytest.mark.parametrize(
    ("setting", "task_type"),
    [
        ("depth=3", "GPU"),
        ("bootstrap_type=Poisson", "GPU"),
        ("subsample=0.5", "CPU"),
        ("colsample_bylevel=0.5", "CPU"),
        ("monotone_constraints={size=1}", "CPU"),
        ("task_type=CPU", "CPU"),
    ],
)
def test_catboost_trains_where_its_settings_allow(setting, task_type, on_gpu, capsys):
    pytest.importorskip("catboost")
    competition(count=200)
    options = ["--set=learners=['catboost']", "--set=catboost.rounds=5"]
    assert on_gpu(*options, f"--set=catboost.{setting}") == 0
    assert ("catboost trains on the CPU" in capsys.readouterr().err) == (task_type == "CPU")
    stored = next(Path("run/models").glob("catboost-*")).read_bytes()
    asked = pickle.loads(stored).estimator.model_.get_params()
    assert asked["task_type"] == task_type
    if task_type == "GPU":
        assert (asked["devices"], asked["gpu_ram_part"]) == ("1", 0.5)
