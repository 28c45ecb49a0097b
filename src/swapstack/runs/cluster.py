"""The workers of a Dask cluster, which need not share our disk."""

import threading
import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from swapstack.errors import InputError, RunError
from swapstack.runs.jobs import Job
from swapstack.runs.store import Result
from swapstack.runs.workers import Order, Worker
from swapstack.table.dataset import Dataset

EMPTY_SECONDS = 60  # how long to wait for a worker, once there is none

_one_at_a_time = threading.Lock()  # torch's random generator belongs to the whole process


class Cluster:
    """Each Dask worker trains one job at a time, with all its threads."""

    def __init__(self, data: Dataset, address: str, device: str) -> None:
        try:
            from dask import delayed
            from dask.distributed import Client, KilledWorker

            self.client = Client(address, timeout=10)
        except ImportError:
            raise InputError('--cluster needs Dask: pip install ".[cluster]"') from None
        except (OSError, ValueError) as error:
            raise InputError(f"No Dask scheduler answers at {address}: {error}") from None
        self.device = device
        self.lost = KilledWorker
        self.last_seen = time.monotonic()
        # Unlike scattered data, a task is one that the scheduler can repeat when a worker dies.
        self.data = self.client.compute(delayed(partial(_same, data))())

    def workers(self) -> list[Worker]:
        try:
            threads = self.client.nthreads()
        except OSError as error:
            raise RunError(
                f"The Dask scheduler is gone: {error}. What was finished is kept."
            ) from None
        if threads:
            self.last_seen = time.monotonic()
        elif time.monotonic() - self.last_seen > EMPTY_SECONDS:
            raise RunError(
                f"The cluster has had no worker for {EMPTY_SECONDS} seconds. Start one and repeat "
                "the command. What was finished is kept."
            )
        return [Worker(address, self.device, count) for address, count in threads.items()]

    def choices(self, worker: Worker, ready: Sequence[Job]) -> Sequence[Job]:
        return ready

    def submit(self, worker: Worker, order: Order) -> Any:
        call = partial(_carry_out, replace(order, checkpoint=None), worker)
        return self.client.submit(
            call, self.data, workers=[worker.name], allow_other_workers=True, pure=False
        )

    def replace(self, worker: Worker) -> None:
        """Dask restarts its workers by itself."""

    def close(self) -> None:
        self.client.close()


def _carry_out(order: Order, worker: Worker, data: Dataset) -> Result:
    from dask.distributed import get_worker

    with _one_at_a_time:  # it may be another worker than was asked for
        return order.carry_out(data, replace(worker, threads=get_worker().state.nthreads))


def _same(data: Dataset) -> Dataset:
    return data
