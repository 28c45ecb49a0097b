"""Run independent jobs here, on several local GPUs, or on a Dask cluster."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial

import torch
from joblib.externals.loky import ProcessPoolExecutor

from swapstack.config.settings import Config
from swapstack.errors import InputError, RunError
from swapstack.learners import LEARNERS
from swapstack.learners.base import Arrays, Data, Part, Result
from swapstack.nn.device import devices
from swapstack.nn.train import Checkpoint


@dataclass(frozen=True)
class Job:
    name: str
    part: Part
    given: Arrays
    checkpoint: Checkpoint | None


Workers = Callable[[Sequence[Job]], Iterator[Result]]  # results come as they finish

_one_at_a_time = threading.Lock()  # torch's random generator belongs to the whole process
_data: list[Data] = []  # in a GPU's process: sent once, not with each job


def work(job: Job, data: Data, config: Config, device: str) -> Result:
    with _one_at_a_time:
        start = time.perf_counter()
        learner = LEARNERS[job.name](data, config, devices(device)[0])
        try:
            model = learner.fit(job.part, job.given, job.checkpoint)
            scores = learner.predict(job.part, job.given, model)
        except (MemoryError, torch.OutOfMemoryError):
            raise RunError(
                f"{job.name} ran out of memory on {learner.device}. Make its batch_size, layers "
                "or bags smaller. What was finished is kept."
            ) from None
        return Result(job.part, model, scores, time.perf_counter() - start)


@contextmanager
def workers(data: Data, config: Config) -> Iterator[Workers]:
    def here(jobs: Sequence[Job]) -> Iterator[Result]:
        return (work(job, data, config, config.device) for job in jobs)

    if config.cluster:
        with _cluster(data, config) as cluster:
            yield cluster
    elif len(cards := devices(config.device)) > 1:
        with _processes(data, config, [str(card) for card in cards]) as spread:
            # LightGBM uses every core already, and two at once would fight over them.
            yield lambda jobs: (spread if LEARNERS[jobs[0].name].uses_device else here)(jobs)
    else:
        yield here


@contextmanager
def _processes(data: Data, config: Config, cards: list[str]) -> Iterator[Workers]:
    """One process for each card. A card takes the next job as soon as it is free."""

    def spread(jobs: Sequence[Job]) -> Iterator[Result]:
        waiting, free, busy = list(jobs), list(range(len(cards))), dict[Future[Result], int]()
        while waiting or busy:
            while waiting and free:
                i = free.pop()
                busy[pools[i].submit(_work_on_card, waiting.pop(0), config, cards[i])] = i
            for future in wait(busy, return_when=FIRST_COMPLETED).done:
                free.append(busy.pop(future))
                yield future.result()

    threads = max(1, torch.get_num_threads() // len(cards))
    with ExitStack() as stack:
        pools = [
            ProcessPoolExecutor(1, initializer=_receive, initargs=(data, threads)) for _ in cards
        ]
        for pool in pools:
            stack.callback(pool.shutdown, kill_workers=True)
        yield spread


def _receive(data: Data, threads: int) -> None:
    _data.append(data)
    torch.set_num_threads(threads)


def _work_on_card(job: Job, config: Config, card: str) -> Result:
    return work(job, _data[0], config, card)


@contextmanager
def _cluster(data: Data, config: Config) -> Iterator[Workers]:
    try:
        from dask import delayed
        from dask.distributed import Client, as_completed

        client = Client(config.cluster, timeout=10)
    except ImportError:
        raise InputError('--cluster needs Dask: pip install ".[cluster]"') from None
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {config.cluster}: {error}") from None

    def spread(jobs: Sequence[Job]) -> Iterator[Result]:
        # Workers need not share our disk, so a job that loses its worker starts again.
        calls = [partial(work, replace(job, checkpoint=None)) for job in jobs]
        futures = [client.submit(call, shared, config, config.device, pure=False) for call in calls]
        return (future.result() for future in as_completed(futures))

    with client:
        # Unlike scattered data, a task is one that the scheduler can repeat when a worker dies.
        shared = client.compute(delayed(partial(_same, data))())
        yield spread


def _same(data: Data) -> Data:
    return data
