"""Workers that fit one job at a time: this process, or a process for each GPU and core."""

import json
import math
import os
import pickle
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Future
from contextlib import contextmanager
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from joblib.externals.loky import ProcessPoolExecutor, process_executor

from swapstack.errors import RunError
from swapstack.machine import using_threads
from swapstack.nn.checkpoints import checkpoints
from swapstack.runs.code import fingerprint, library_versions
from swapstack.runs.jobs import Job, Model
from swapstack.runs.store import Arrays, Result
from swapstack.table.dataset import Dataset

Fit = Callable[[Job, Dataset, dict[str, Model], str], tuple[Model, Arrays]]  # as in pipeline.py

_received: list[Dataset] = []  # in a worker process: sent once, not with each job


@dataclass(frozen=True)
class Worker:
    name: str
    device: str
    threads: int
    prefers_gpu: bool = False  # whether its own jobs are the networks, or the trees


@dataclass(frozen=True)
class Order:
    """All that a worker needs for one job, but the data."""

    fit: Fit
    job: Job
    needs: dict[str, bytes]  # the stored models of `job.needs`
    checkpoint: Path | None
    checkpoint_seconds: float

    def carry_out(self, data: Dataset, worker: Worker) -> Result:
        start = time.perf_counter()
        job = self.job
        if fingerprint(job.module) != job.code:
            raise RunError(
                f"{job.step.name}: a worker has other code than the run. Restart Python after "
                "editing swapstack, and give a cluster the same version. What was finished is kept."
            )
        needs = {name: pickle.loads(content) for name, content in self.needs.items()}
        with (
            using_threads(worker.threads),
            checkpoints(self.checkpoint, self.checkpoint_seconds),
            _memory_explained(job.step.name, worker.device),
        ):
            model, arrays = self.fit(job, data, needs, worker.device)
        if not all(np.isfinite(arrays[rows]).all() for rows in ("oof", "test") if rows in arrays):
            raise RunError(f"{job}: some predictions are not finite. Check the learner's settings.")
        arrays |= model.estimator.report()
        arrays["seconds"] = np.array(time.perf_counter() - start)
        arrays["libraries"] = np.array(json.dumps(library_versions(*model.estimator.libraries)))
        return Result(pickle.dumps(model), arrays)


class Local:
    """One process for each worker. The GPUs come first. A single worker is this process."""

    lost = BrokenExecutor  # what a dead worker's job raises

    def __init__(self, data: Dataset, workers: list[Worker], modules: list[str]) -> None:
        self.data = data
        self.listed = workers
        self.modules = modules
        self.processes: dict[Worker, ProcessPoolExecutor] = {}

    def workers(self) -> list[Worker]:
        return self.listed

    def choices(self, worker: Worker, ready: Sequence[Job]) -> Sequence[Job]:
        """The jobs that a worker may take, in the order that it should.

        GPUs train the networks while the CPU grows the trees. A worker with none of its own kind
        ready helps with the other.
        """
        if self.listed[0].device == "cpu":
            return ready
        # Stages go first, or a GPU would wait for its columns behind the trees.
        ready = sorted(ready, key=lambda job: not job.step.is_stage)
        own = [job for job in ready if job.step.estimator.uses_gpu == worker.prefers_gpu]
        if worker.prefers_gpu:  # with fewer threads than the others, it would hold up the end
            can_help = worker.threads == self.listed[-1].threads
        else:
            can_help = worker.device != "cpu"
        return ready if can_help and not own else own

    def submit(self, worker: Worker, order: Order) -> Future[Result]:
        placed = worker if order.job.step.estimator.uses_gpu else replace(worker, device="cpu")
        if len(self.listed) == 1:
            future = Future[Result]()
            try:
                future.set_result(order.carry_out(self.data, placed))
            except Exception as error:
                future.set_exception(error)
            return future
        if worker not in self.processes:
            self.processes[worker] = ProcessPoolExecutor(
                max_workers=1,
                initializer=_start_worker,
                initargs=[self.data, self.modules],
                env={"OMP_NUM_THREADS": str(worker.threads)},
            )
        return self.processes[worker].submit(_carry_out, order, placed)

    def replace(self, worker: Worker) -> None:
        """After its process has died. The next job starts another."""
        self.processes.pop(worker).shutdown(kill_workers=True)

    def close(self) -> None:
        for process in self.processes.values():
            process.shutdown(kill_workers=True)


def _start_worker(data: Dataset, modules: list[str]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the run, which then stops us
    # loky restarts a worker that grows by 300 MB, which loading torch and training does.
    process_executor._MAX_MEMORY_LEAK_SIZE = math.inf
    _received.append(data)
    for module in modules:  # now, so that an edit during the run counts from the next one
        fingerprint(module)
        import_module(module)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    """A run that is killed must leave no worker behind, holding its memory and its GPU."""
    psutil.Process(os.getppid()).wait()
    os._exit(1)


def _carry_out(order: Order, worker: Worker) -> Any:
    try:
        return order.carry_out(_received[0], worker)
    finally:
        if "torch" in sys.modules:  # leave the GPU's memory to the next job, or the other worker
            sys.modules["torch"].cuda.empty_cache()


@contextmanager
def _memory_explained(name: str, device: str) -> Iterator[None]:
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        if not isinstance(error, MemoryError) and "out of memory" not in str(error):
            raise
        raise RunError(
            f"{name} ran out of memory on {device}. Make its batch_size or layers smaller, or set "
            "workers=1, so that fewer jobs run at once. What was finished is kept."
        ) from None
