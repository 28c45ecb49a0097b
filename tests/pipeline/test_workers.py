"""Work spread over processes gives what one process gives."""

import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import pytest
import torch
from tables import competition, run, table

from swapstack.pipeline import workers


def assert_same_predictions():
    for name in ("oof.csv", "test.csv"):
        pd.testing.assert_frame_equal(table(f"run/{name}"), table(f"local/{name}"), rtol=1e-4)


def test_two_devices(monkeypatch):
    competition()
    assert run(output="local") == 0
    monkeypatch.setattr(workers, "devices", lambda name: [torch.device("cpu")] * 2)
    # A network that is trained in this process, and not in a device's, now fails.
    monkeypatch.setattr(torch.optim, "Adam", None)
    assert run() == 0
    assert_same_predictions()


def test_a_cluster_that_loses_a_worker():
    distributed = pytest.importorskip("distributed")
    competition()
    assert run(output="local") == 0
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            memory_limit=0,
        ) as cluster,
        distributed.Client(cluster) as client,
        ThreadPoolExecutor() as threads,
    ):
        pids = client.run(os.getpid)
        running = threads.submit(run, "--cluster", cluster.scheduler_address)
        busy = []
        while not (running.done() or (busy and any(Path("run/models").glob("lightgbm-*")))):
            time.sleep(0.005)
            busy = [worker for worker, tasks in client.processing().items() if tasks]
        assert not running.done()
        os.kill(pids[busy[0]], signal.SIGKILL)
        assert running.result() == 0
    assert_same_predictions()
