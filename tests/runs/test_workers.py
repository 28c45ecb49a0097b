"""Work spread over processes gives what one process gives."""

import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import pytest
import torch
from tables import TREES, competition, run, table

from swapstack import machine
from swapstack.kinds import Step, built_in
from swapstack.runs import cluster
from swapstack.runs.jobs import Job
from swapstack.runs.scheduler import time_left
from swapstack.runs.workers import Local, Worker


def assert_same_predictions():
    for name in ("oof.csv", "test.csv"):
        pd.testing.assert_frame_equal(table(f"run/{name}"), table(f"local/{name}"), rtol=1e-4)


def test_two_processes(monkeypatch):
    competition()
    assert run(output="local") == 0
    monkeypatch.setattr(torch.optim, "Adam", None)  # training in this process now fails
    assert run("--set", "workers=2") == 0
    assert_same_predictions()


def test_a_process_that_is_killed_ends_the_run_with_the_cause(capsys):
    competition()
    Path("greedy.py").write_text(
        "import os\nclass Model:\n    def fit(self, X, y): os._exit(9)\n    predict = fit\n"
    )
    assert (
        run("--set", "learners=['m']", "--set", "m.kind=greedy.py:Model", "--set", "workers=2") == 1
    )
    assert "its worker died" in capsys.readouterr().err


def job(kind, fold=0):
    return Job(f"{kind}{fold}", Step(kind, built_in(kind)()), 0, fold)


def test_gpus_take_the_networks_while_the_cpu_takes_the_trees():
    gpu, cpu = Worker("cuda:0", "cuda:0", 1), Worker("cpu", "cpu", 2)
    net, trees = job("embedding"), job("lightgbm")
    both = Local(None, [gpu, cpu], [])
    assert [[both.suits(w, job) for w in (gpu, cpu)] for job in (net, trees)] == [[1, 0], [0, 1]]
    assert Local(None, [cpu], []).suits(cpu, net)


def test_the_time_left_follows_each_learners_own_pace():
    jobs = [job(kind, fold) for kind in ("lightgbm", "embedding") for fold in range(3)]
    assert time_left(jobs, {"lightgbm0": 1, "embedding0": 9}, elapsed=5) == 10  # two workers


def test_memory_follows_a_containers_limit(monkeypatch):
    monkeypatch.setattr(machine, "CGROUP", Path.cwd())
    Path("memory.max").write_text("max\n")
    assert machine.memory() > 10**8
    Path("memory.max").write_text("1000\n")
    assert machine.memory() == 1000


def local_cluster(workers, threads=1):
    return pytest.importorskip("distributed").LocalCluster(
        n_workers=workers,
        threads_per_worker=threads,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        memory_limit=0,
    )


def test_a_cluster_that_loses_a_worker():
    competition()
    assert run(output="local") == 0
    with local_cluster(2) as dask, dask.get_client() as client, ThreadPoolExecutor() as threads:
        pids = client.run(os.getpid)
        running = threads.submit(run, "--cluster", dask.scheduler_address)
        busy = []
        while not (running.done() or (busy and any(Path("run/models").glob("lightgbm-*")))):
            time.sleep(0.005)
            busy = [worker for worker, tasks in client.processing().items() if tasks]
        assert not running.done()
        os.kill(pids[busy[0]], signal.SIGKILL)
        assert running.result() == 0
    assert_same_predictions()


def test_a_job_gets_its_workers_threads_and_a_dead_worker_is_no_traceback(capsys):
    dask_config = pytest.importorskip("dask").config
    competition()
    Path("m.py").write_text(
        "import os\nfrom swapstack.machine import threads\n"
        "class Model:\n"
        "    def __init__(self, die=False): self.die = die\n"
        "    def fit(self, X, y): self.die and os._exit(9)\n"
        "    def predict(self, X): return [threads() / 10] * len(X)\n"
    )
    with (
        dask_config.set({"distributed.scheduler.allowed-failures": 0}),
        local_cluster(1, threads=3) as dask,
    ):
        own = ["--cluster", dask.scheduler_address, "--set", "learners=['m']"]
        assert run(*own, "--set", "m.kind=m.py:Model") == 0
        assert set(table("run/oof.csv")["m"]) == {0.3}
        assert run(*own, "--set", "m={kind='m.py:Model', die=true}") == 1
    assert "its worker died (KilledWorker)" in capsys.readouterr().err


def test_a_cluster_without_workers_is_not_waited_for(monkeypatch, capsys):
    competition()
    monkeypatch.setattr(cluster, "EMPTY_SECONDS", 0)
    with local_cluster(0) as dask:
        assert run(*TREES, "--cluster", dask.scheduler_address) == 1
    assert "has had no worker" in capsys.readouterr().err
