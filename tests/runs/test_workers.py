"""Work spread over processes gives what one process gives."""

import os
import re
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import pytest
import torch
from schedule import GPUS, Rates, simulate
from tables import BRIEF, TREES, competition, run, table

from swapstack import machine
from swapstack.config.load import Options, load
from swapstack.guess.complete import read_competition
from swapstack.kinds import Step, built_in
from swapstack.runs import cluster, resources
from swapstack.runs.jobs import Job
from swapstack.runs.scheduler import time_left
from swapstack.runs.workers import Local

SOME = ("--set", "learners=['lightgbm', 'dae_net']")
pytestmark = pytest.mark.usefixtures("without_plots")


def assert_same_predictions():
    for name in ("oof.csv", "test.csv"):
        pd.testing.assert_frame_equal(table(f"run/{name}"), table(f"local/{name}"), rtol=1e-4)


def test_two_processes(monkeypatch):
    competition()
    assert run(*BRIEF, output="local") == 0
    monkeypatch.setattr(torch.optim, "Adam", None)  # training in this process now fails
    assert run(*BRIEF, "--set", "workers=2") == 0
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


def first_choices(workers, *kinds):
    pool, waiting = Local(None, workers, []), [job(kind) for kind in kinds]
    choices = [pool.choices(worker, waiting) for worker in workers]
    return [own[0].step.name if own else None for own in choices]


def workers_of(cores, gpus, monkeypatch, wanted=0):
    monkeypatch.setattr(machine, "cores", lambda: cores)
    monkeypatch.setattr(resources, "MOST_CELLS", 0)  # as for a table of Porto Seguro's size
    if not Path("input").exists():
        competition()
    data = read_competition(load(Options(input=Path("input"))))[1]
    return resources.local_workers(data, [job("embedding").step], gpus, wanted, memory_gb=30)


def test_on_kaggle_each_core_has_work_while_there_is_any(monkeypatch):
    workers = workers_of(4, ["cuda:0", "cuda:1"], monkeypatch)
    assert [(w.device, w.threads) for w in workers] == [("cuda:0", 1), ("cuda:1", 1)] * 2
    assert first_choices(workers, "lightgbm", "embedding") == ["embedding"] * 2 + ["lightgbm"] * 2
    assert first_choices(workers, "embedding") == ["embedding"] * 4
    assert first_choices(workers, "lightgbm") == ["lightgbm"] * 4
    assert first_choices(workers, "lightgbm", "counts", "embedding")[2:] == ["counts"] * 2


def test_full_keeps_both_of_kaggles_gpus_busy():
    [clock] = simulate([Rates(launch=20e-6, speed=0.5, core=1)], Path("run"))
    assert all(clock.computes[gpu] > 0.7 * clock.now for gpu in GPUS)


def test_no_worker_takes_a_job_that_it_would_slow_down(monkeypatch):
    assert first_choices(workers_of(16, ["cuda:0"], monkeypatch), "lightgbm") == [None, "lightgbm"]
    for cores, wanted in ((1, 0), (4, 1)):
        workers = workers_of(cores, ["cuda:0"], monkeypatch, wanted)
        assert first_choices(workers, "embedding") == ["embedding", None]


def test_one_learners_failure_lets_the_others_finish(capsys):
    competition()
    Path("m.py").write_text("class Model:\n    def fit(self, X, y): 1 / 0\n    predict = fit\n")
    assert run("--set=learners=['m', 'lightgbm']", "--set=m.kind=m.py:Model") != 0
    assert "the other learners go on" in capsys.readouterr().err
    assert run(*TREES) == 0
    assert re.search(r"Reusing (\d+) of \1 models", capsys.readouterr().err)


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
    assert run(*SOME, output="local") == 0
    with local_cluster(2) as dask, dask.get_client() as client, ThreadPoolExecutor() as threads:
        pids = client.run(os.getpid)
        running = threads.submit(run, *SOME, "--cluster", dask.scheduler_address)
        busy = []
        while not (running.done() or (busy and any(Path("run/models").glob("lightgbm-*")))):
            time.sleep(0.005)
            busy = [worker for worker, tasks in client.processing().items() if tasks]
        assert not running.done()
        os.kill(pids[busy[0]], signal.SIGKILL)
        assert running.result() == 0
    assert_same_predictions()


def test_a_library_that_another_thread_is_importing_is_waited_for(monkeypatch):
    Path("slow_library.py").write_text("import time\ntime.sleep(0.3)\nready = True")
    monkeypatch.syspath_prepend(Path.cwd())
    assert machine.if_loaded("slow_library") is None
    with ThreadPoolExecutor() as threads:
        threads.submit(__import__, "slow_library")
        while "slow_library" not in sys.modules:
            time.sleep(0.001)
        assert machine.if_loaded("slow_library").ready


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
