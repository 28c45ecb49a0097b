"""Run jobs as their workers come free: in this process, in others, or on a cluster."""

import math
import os
import queue
import signal
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import BrokenExecutor, Future
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import psutil
from joblib.externals.loky import ProcessPoolExecutor, process_executor

from swapstack.errors import RunError
from swapstack.runs.code import fingerprint
from swapstack.runs.jobs import Data, Job, Result, work
from swapstack.runs.store import CheckpointFile, Store

_data: list[Data] = []  # in a worker process: sent once, not with each job


@dataclass(frozen=True)
class Worker:
    name: str
    device: str
    threads: int


class Local:
    """One process for each worker. The cards come first. A single worker is this process."""

    lost = BrokenExecutor  # what a dead worker's job raises

    def __init__(
        self, data: Data, workers: list[Worker], modules: list[str], checkpoint_seconds: float
    ) -> None:
        self.modules = modules  # of the learners
        self.data, self.listed, self.checkpoint_seconds = data, workers, checkpoint_seconds
        self.processes: dict[Worker, ProcessPoolExecutor] = {}

    def workers(self) -> list[Worker]:
        return self.listed

    def suits(self, worker: Worker, job: Job) -> bool:
        """Cards train the networks, while the processor grows the trees."""
        on_card = job.learner.uses_device and any(w.device != "cpu" for w in self.listed)
        return on_card == (worker.device != "cpu")

    def submit(self, worker: Worker, job: Job, stage: bytes, store: Store) -> Future[Result]:
        checkpoint = CheckpointFile(store.model(job.name).with_suffix(""), self.checkpoint_seconds)
        # Trees that build on an autoencoder still borrow a card to run it.
        device = worker.device if job.learner.uses_device or not stage else self.listed[0].device
        arguments = stage, device, worker.threads, checkpoint
        if len(self.listed) == 1:
            future = Future[Result]()
            future.set_result(work(job, self.data, *arguments))
            return future
        if worker not in self.processes:
            threads = {"OMP_NUM_THREADS": str(worker.threads)}
            self.processes[worker] = ProcessPoolExecutor(
                1, initializer=_receive, initargs=[self.data, self.modules], env=threads
            )
        return self.processes[worker].submit(_work_in_process, job, *arguments)

    def close(self) -> None:
        for process in self.processes.values():
            process.shutdown(kill_workers=True)


def _receive(data: Data, modules: list[str]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the run, which then stops us
    # loky restarts a worker that grows by 300 MB, which loading torch and training does.
    process_executor._MAX_MEMORY_LEAK_SIZE = math.inf
    _data.append(data)
    for module in modules:  # now, so that an edit during the run counts from the next one
        fingerprint(module)
        import_module("swapstack." + module.removesuffix(".py").replace("/", "."))
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    """A run that is killed must leave no worker behind, holding its memory and its card."""
    psutil.Process(os.getppid()).wait()
    os._exit(1)


def _work_in_process(job: Job, *arguments: Any) -> Result:
    return work(job, _data[0], *arguments)


def spread(jobs: Sequence[Job], pool: Any, store: Store) -> Iterator[Job]:
    """Train and store the jobs on `Local` or `Cluster` workers, and yield each as it finishes."""
    waiting, running, finished = list(jobs), dict[Any, tuple[Worker, Job]](), queue.Queue[Any]()
    while waiting or running:
        unfinished = {job.name for job in waiting} | {job.name for _, job in running.values()}
        busy = [worker for worker, _ in running.values()]
        for worker in pool.workers():
            ready = [j for j in waiting if not (j.stage and j.stage.name in unfinished)]
            job = next((job for job in ready if pool.suits(worker, job)), None)
            if job and worker not in busy:
                waiting.remove(job)
                stage = store.model(job.stage.name).read_bytes() if job.stage else b""
                future = pool.submit(worker, job, stage, store)
                running[future] = worker, job
                future.add_done_callback(finished.put)
        try:
            future = finished.get(timeout=2)
        except queue.Empty:  # look again for workers that came or went
            continue
        _, job = running.pop(future)
        try:
            store.save(job, future.result())
        except pool.lost as error:
            raise RunError(
                f"{job}: its worker died ({type(error).__name__}), most likely for lack of memory. "
                "Lower `workers`, or the learner's size. What was finished is kept."
            ) from None
        yield job
