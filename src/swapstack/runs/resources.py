"""Which workers a run gets, and whether it fits in memory, as early as that can be told."""

from collections.abc import Sequence
from itertools import pairwise

from swapstack import machine
from swapstack.errors import InputError
from swapstack.kinds import Step
from swapstack.runs.workers import Worker
from swapstack.table.dataset import Dataset

# Several one-thread processes beat one with many threads, until each copy of the table is large.
# Below the lower limit, starting them takes longer than all but a network's training.
FEWEST_CELLS = 100_000
MOST_CELLS = 20_000_000

# One coarse estimate of memory, in bytes, measured on whole runs
PROCESS = 400e6
TORCH = 300e6  # the library, and a network's batches
TRAINING_CELL = 50
WEIGHT = 64  # with its gradient, the optimiser's state and the moving averages
PREDICTION = 32
DEMO_ROW = 1200


def gpus(device: str) -> dict[str, str]:
    """The working GPUs that the setting stands for, with their names."""
    if device == "cpu":
        return {}
    from swapstack.nn.device import gpu_names  # torch takes seconds to load

    return gpu_names(device)


def local_workers(
    data: Dataset, learners: Sequence[Step], gpus: Sequence[str], wanted: int, memory_gb: float
) -> list[Worker]:
    """One for each GPU, then `wanted` on the CPU; with 0, as many as pay and fit in memory."""
    cores = max(1, machine.cores() - len(gpus))
    cells = len(data.table) * len(data.table.schema.names)
    count = wanted
    if not wanted:
        count = max(1, min(cores, len(gpus)))
        if cells < MOST_CELLS and (cells > FEWEST_CELLS or any(map(uses_gpu, learners))):
            count = min(cores, len(learners) * len(data.folds.names))
        while count > 1 and memory(data, learners, count + len(gpus)) > _free(memory_gb):
            count -= 1

    largest = max(learners, key=lambda learner: _job_memory(data, learner)).name
    cure = f"The largest learner is {largest}: make it smaller, lower `workers`, or drop columns."
    require_memory(memory(data, learners, count + len(gpus)), memory_gb, cure)

    workers = [Worker(gpu, gpu, 1, prefers_gpu=True) for gpu in gpus]
    # One core cannot launch a small network's kernels as fast as a GPU runs them. So each GPU is
    # open to one of the CPU's workers too, if that has a core to itself.
    shared = [] if wanted else gpus[: max(0, machine.cores() - len(gpus))]
    for i in range(count):
        device = shared[i] if i < len(shared) else "cpu"
        workers.append(Worker(f"cpu {i}", device, max(1, cores // count)))
    return workers


def uses_gpu(learner: Step) -> bool:
    return any(step.estimator.uses_gpu for step in learner.with_needs())


def memory(data: Dataset, learners: Sequence[Step], workers: int) -> float:
    """About the bytes that all the run's processes hold at their peak."""
    process = PROCESS + 2 * (data.table.numbers.nbytes + data.table.codes.nbytes)
    job = max(_job_memory(data, learner) for learner in learners)
    blending = PREDICTION * len(data.table) * data.task.outputs * (len(learners) + 1)
    training = job if workers == 1 else workers * (process + job)
    return process + max(training, blending)


def require_memory(needed: float, memory_gb: float, cure: str) -> None:
    free = _free(memory_gb)
    if needed > free:
        raise InputError(
            f"This run needs about {needed / 1e9:.2f} GB of memory, and has {free / 1e9:.2f} GB. "
            f"{cure} To try anyway, raise memory_gb."
        )


def _job_memory(data: Dataset, learner: Step) -> float:
    outputs = data.task.outputs
    stages = [*learner.stages, *learner.own_stages]
    added = sum(stage.estimator.width(data.table, outputs) for stage in stages)
    width = len(data.table.schema.names) + outputs
    weights = 0
    for step in learner.with_needs():
        weights += sum(a * b for a, b in pairwise([20 * width, *step.estimator.layers]))
    cells = len(data.y) * (width + added / 3)  # a stage's column is copied less often
    return TORCH * uses_gpu(learner) + TRAINING_CELL * cells + WEIGHT * weights


def _free(memory_gb: float) -> float:
    return memory_gb * 1e9 or machine.memory()
