"""Which workers a run gets, and whether it fits in memory, as early as that can be told."""

from collections.abc import Sequence
from functools import partial

from swapstack import machine
from swapstack.config.settings import Config
from swapstack.errors import InputError
from swapstack.learners.learner import Learner
from swapstack.runs.cluster import Cluster
from swapstack.runs.jobs import Data, Job
from swapstack.runs.workers import Local, Worker
from swapstack.table.sources import find, size

# Several one-thread processes beat one with many threads, until each copy of the table is large.
# Below the lower limit, starting them takes longer than all but a network's training.
FEWEST_CELLS, MOST_CELLS = 100_000, 20_000_000
# Measured on whole runs
BYTES_PER_DEMO_ROW = 1200
PROCESS_BYTES, TORCH_BYTES = 250e6, 200e6


def workers(
    config: Config, data: Data, learners: Sequence[Learner]
) -> tuple[str | list[str], list[Worker]]:
    """What the run trains on, `"cpu"` or the cards' names, and its local workers."""
    if config.cluster:
        return f"the cluster at {config.cluster}", []
    uses_device = _uses_device(learners)
    cards = _cards(config.device) if uses_device else {}
    cores = max(1, machine.cores() - len(cards))
    cells = len(data.table) * len(data.table.schema.names)
    worth_it = cells < MOST_CELLS and (uses_device or cells > FEWEST_CELLS)
    count = config.workers or (min(cores, len(learners) * len(data.folds.names)) if worth_it else 1)

    jobs = {own.name: own.memory(data.table, len(data.y), data.task) for own in learners}
    needed = partial(memory, data, learners, max(jobs.values()))
    while count > 1 and not config.workers and needed(count + len(cards)) > _free(config):
        count -= 1
    largest = max(jobs, key=jobs.__getitem__)
    cure = f"The largest learner is {largest}: make it smaller, lower `workers`, or drop columns."
    require_memory(needed(count + len(cards)), config, cure)

    on_cards = [Worker(card, card, 1) for card in cards]
    on_cores = [Worker(f"cpu {i}", "cpu", max(1, cores // count)) for i in range(count)]
    return list(cards.values()) or "cpu", on_cards + on_cores


def pool(config: Config, data: Data, workers: list[Worker], jobs: Sequence[Job]) -> Local | Cluster:
    if config.cluster:
        return Cluster(data, config.cluster, config.device)
    modules = sorted({job.learner.module for job in jobs})
    return Local(data, workers, modules, config.checkpoint_seconds)


def memory(data: Data, learners: Sequence[Learner], job_bytes: float, workers: int) -> float:
    """The bytes that all the run's processes hold at most."""
    table = data.table.numbers.nbytes + data.table.codes.nbytes
    process = PROCESS_BYTES + TORCH_BYTES * _uses_device(learners) + 2 * table
    blending = 32 * len(data.table) * data.task.outputs * (len(learners) + 1)
    if workers == 1:
        return process + max(job_bytes, blending)
    return process + max(workers * (process + job_bytes), blending)


def require_memory(needed: float, config: Config, cure: str) -> None:
    if needed > (free := _free(config)):
        raise InputError(
            f"This run needs about {needed / 1e9:.2f} GB of memory, and has {free / 1e9:.2f} GB. "
            f"{cure} To try anyway, raise memory_gb."
        )


def check_demo(config: Config) -> None:
    needed = BYTES_PER_DEMO_ROW * (config.demo_train_rows + config.demo_test_rows)
    require_memory(needed, config, "Lower demo_train_rows and demo_test_rows.")


def check_files(config: Config) -> None:
    """Before they are read, their size is all that is known, and a run seldom needs less."""
    total = sum(size(find(config.input, name)) for name in (config.train, config.test) if name)
    require_memory(total, config, "That is only to read the files: take fewer rows or columns.")


def check_device(device: str, cluster: str) -> None:
    """A card that was asked for must work, whatever the learners."""
    if device != "auto" and not cluster:
        _cards(device)


def _uses_device(learners: Sequence[Learner]) -> bool:
    return any(own.uses_device for learner in learners for own in (learner, *learner.stages))


def _cards(device: str) -> dict[str, str]:
    if device == "cpu":
        return {}
    from swapstack.nn.device import card_names

    return card_names(device)


def _free(config: Config) -> float:
    return config.memory_gb * 1e9 or machine.memory()
