"""Give each job to the next free worker once its stages are ready, and store what comes back."""

import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from queue import Empty, SimpleQueue
from statistics import fmean
from typing import Any

from tqdm import tqdm

from swapstack.errors import RunError
from swapstack.progress import say
from swapstack.runs.jobs import Job
from swapstack.runs.store import Store
from swapstack.runs.workers import Fit, Order, Worker


class Scheduler:
    """`pool` is a `Local` or a `Cluster`."""

    def __init__(self, pool: Any, fit: Fit, store: Store, checkpoint_seconds: float) -> None:
        self.pool = pool
        self.fit = fit
        self.store = store
        self.checkpoint_seconds = checkpoint_seconds
        self.failures: list[Exception] = []  # of the jobs in the last `run`

    def run(self, jobs: Sequence[Job], quiet: bool = False) -> None:
        """Fit and store the jobs. If one fails, the other learners finish before it is raised."""
        self.waiting = list(jobs)
        self.running: dict[Any, tuple[Worker, Job]] = {}  # by future
        self.finished: SimpleQueue[Any] = SimpleQueue()
        start = time.monotonic()
        seconds: dict[str, float] = {}
        self.failures = []
        while self.waiting or self.running:
            self._start_jobs()
            try:
                future = self.finished.get(timeout=2)
            except Empty:  # look again for workers that came or went
                continue
            worker, job = self.running.pop(future)
            try:
                result = self._result(future, worker, job)
            except Exception as error:
                self.failures.append(error)
                self._give_up(job, error)
                continue
            self.store.save(job, result)
            seconds[job.name] = float(result.arrays["seconds"])
            if not quiet:
                left = tqdm.format_interval(time_left(jobs, seconds, time.monotonic() - start))
                say(f"[{len(seconds)}/{len(jobs)}] {job}: {seconds[job.name]:.1f} s; {left} left")
        if self.failures:
            raise self.failures[0]

    def _start_jobs(self) -> None:
        busy = [worker for worker, _ in self.running.values()]
        unfinished = {job.name for job in self.waiting}
        unfinished |= {job.name for _, job in self.running.values()}
        ready = [job for job in self.waiting if unfinished.isdisjoint(n.name for n in job.needs)]
        for worker in self.pool.workers():
            choices = [] if worker in busy else self.pool.choices(worker, ready)
            if choices:
                self._start(choices[0], worker)
                ready = [job for job in ready if job is not choices[0]]

    def _start(self, job: Job, worker: Worker) -> None:
        self.waiting = [other for other in self.waiting if other is not job]
        needs = {need.name: self.store.model_file(need.name).read_bytes() for need in job.needs}
        checkpoint = self.store.model_file(job.name).with_suffix("")
        order = Order(self.fit, job, needs, checkpoint, self.checkpoint_seconds)
        future = self.pool.submit(worker, order)
        self.running[future] = worker, job
        future.add_done_callback(self.finished.put)

    def _result(self, future: Any, worker: Worker, job: Job) -> Any:
        try:
            return future.result()
        except self.pool.lost as error:
            self.pool.replace(worker)
            raise RunError(
                f"{job}: its worker died ({type(error).__name__}), most likely for lack of memory. "
                "Lower `workers`, or the learner's size. What was finished is kept."
            ) from None

    def _give_up(self, failed: Job, error: Exception) -> None:
        """Drop the step's other folds, and all that builds on it."""

        def is_lost(job: Job) -> bool:
            return any(own.step.name == failed.step.name for own in [*job.needs, job])

        self.waiting = [job for job in self.waiting if not is_lost(job)]
        if self.waiting:
            say(f"{failed} failed, and the other learners go on: {error}")


def time_left(jobs: Sequence[Job], seconds: Mapping[str, float], elapsed: float) -> float:
    """A job should take as long as its step's finished ones, or else as all finished ones."""
    taken = defaultdict(list)
    for job in jobs:
        if job.name in seconds:
            taken[job.step.name].append(seconds[job.name])
    waiting = [job.step.name for job in jobs if job.name not in seconds]
    work_left = sum(fmean(taken[name] or seconds.values()) for name in waiting)
    return elapsed * work_left / sum(seconds.values())
