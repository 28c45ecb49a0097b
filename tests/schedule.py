"""The real scheduler on `full` at Porto Seguro's size, with Kaggle's hardware and a pretend clock.

The GPUs' work is counted, not timed: operations and arithmetic come from the simulated GPUs, and
the rates that turn them into seconds are assumed. Run this file for the figures in docs/devices.md.
"""

import tempfile
from collections import Counter
from concurrent.futures import Future
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock, patch

from swapstack import machine, pipeline
from swapstack.config.load import Options
from swapstack.runs import resources, scheduler
from swapstack.runs.experiment import open_experiment
from swapstack.runs.workers import Local

GPUS = ["cuda:0", "cuda:1"]
TRAIN, OTHERS = 476_000, 1_012_000  # a fold's training rows, and the rows that it predicts
# CPU seconds of a job on one AMD EPYC core, without its networks' arithmetic
HOST = {"counts": 0.2, "target_means": 0.7, "ratios": 0.6, "lightgbm": 25, "dae_lightgbm": 25}
HOST |= {"dae": 1.2, "embedding": 2.2, "dae_net": 1.2, "dae_summary": 3.2}
EPOCHS = 12  # assumed, before early stopping


@dataclass(frozen=True)
class Rates:
    launch: float  # seconds
    speed: float  # the share of a T4's peak arithmetic that is reached
    core: float  # how many times as long a Kaggle core takes

    def cost(self, job):
        """The seconds that the job takes alone, and those of them in which its GPU computes."""
        name = job.step.name
        dae = job.autoencoder or job
        narrow = getattr(dae.step.estimator, "shape", "") == "bottleneck"
        encoder = 5.0 if narrow else 8.8  # MFLOP a row, as all below
        rows = TRAIN * EPOCHS
        launches, half, single = {
            "dae": (60_000 * 159, 60_000 * 2432 * (16.8 if narrow else 27.3), 0),
            "embedding": (rows / 1024 * 57, 0, rows * 1.1),
            "dae_net": (rows / 1024 * 34, rows * encoder, rows * 1.2 + OTHERS * encoder),
            "dae_summary": (0, 0, (TRAIN + OTHERS) * encoder),
        }.get(name, (0, 0, 0))
        kernels = (half / 65e6 + single / 8.1e6) / self.speed
        return self.core * HOST[name] + max(kernels, launches * self.launch), kernels


class Clock(Local):
    """The pool and the queue of finished jobs. Jobs that share a GPU share its arithmetic."""

    def __init__(self, workers, rates):
        super().__init__(None, workers, [])
        self.rates = rates
        self.running = []
        self.now = 0.0
        self.has_job = Counter()  # seconds, by GPU
        self.computes = Counter()

    def submit(self, worker, order):
        seconds, kernels = self.rates.cost(order.job)
        gpu = worker.device if kernels else ""
        future = Future()
        future.set_result(SimpleNamespace(arrays={"seconds": seconds}))
        job = SimpleNamespace(future=future, gpu=gpu, left=seconds, load=kernels / seconds)
        self.running.append(job)
        return future

    def put(self, future):
        pass

    def get(self, timeout):
        load = Counter()
        for job in self.running:
            load[job.gpu] += job.load
        first = min(self.running, key=lambda job: job.left * max(1, load[job.gpu]))
        seconds = first.left * max(1, load[first.gpu])
        self.now += seconds
        for job in self.running:
            job.left -= seconds / max(1, load[job.gpu])
        for gpu in GPUS:
            self.has_job[gpu] += seconds * (load[gpu] > 0)
            self.computes[gpu] += seconds * min(1, load[gpu])
        self.running.remove(first)
        return first.future


def simulate(all_rates, folder):
    """A finished Clock for each of the rates."""
    small = ["demo_train_rows=500", "demo_test_rows=10", "memory_gb=29", "device=cpu"]
    with open_experiment(Options(demo=True, preset="full", output=folder, set=small)) as experiment:
        learners = experiment.learners.values()
        steps = [step for own in learners for step in own]
        jobs = [job for own in learners for job in pipeline.plan(experiment, own)]
        with patch.object(machine, "cores", lambda: 4), patch.object(resources, "MOST_CELLS", 0):
            workers = resources.local_workers(experiment.data, steps, GPUS, 0, 29)
        experiment.store = Mock(has=lambda job: False)
        clocks = [Clock(workers, rates) for rates in all_rates]
        for clock in clocks:
            with (
                patch("swapstack.runs.experiment.Local", return_value=clock),
                patch.object(scheduler, "SimpleQueue", return_value=clock),
                patch.object(scheduler, "say"),
            ):
                experiment.train(jobs, pipeline.fit)
    return clocks


if __name__ == "__main__":
    grid = [Rates(*own) for own in product([5e-6, 20e-6], [0.25, 0.5], [1, 2, 4])]
    with tempfile.TemporaryDirectory() as folder:
        for clock in simulate(grid, Path(folder)):
            has_job = [f"{clock.has_job[gpu] / clock.now:.0%}" for gpu in GPUS]
            computes = [f"{clock.computes[gpu] / clock.now:.0%}" for gpu in GPUS]
            print(f"{clock.rates}: {clock.now:.0f} s, has a job {has_job}, computes {computes}")
