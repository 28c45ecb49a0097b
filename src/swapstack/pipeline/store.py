"""Finished parts and checkpoints on disk, as safetensors named by all that they depend on."""

import hashlib
import json
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path

import numpy as np
import safetensors.numpy
import safetensors.torch
from filelock import FileLock, Timeout
from safetensors import SafetensorError

from swapstack import files
from swapstack.config.settings import Config
from swapstack.errors import InputError
from swapstack.learners import LEARNERS
from swapstack.learners.base import Data, Part, Result
from swapstack.nn.train import State

PACKAGE = Path(__file__).parents[1]


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Hold a run folder for this process alone. The system lets go of it if the process dies."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock = FileLock(folder / ".lock").acquire(timeout=0)
    except Timeout:
        raise InputError(
            f"Another run is using {folder}. Wait, or choose another --output."
        ) from None
    except OSError as error:
        raise InputError(f"Cannot use {folder} as a run folder: {error.strerror}.") from None
    with lock:
        for leftover in [*folder.glob(".*.partial"), *folder.glob("models/.*.partial")]:
            leftover.unlink()
        yield


def digest(*things: object) -> str:
    sha = hashlib.sha256()
    for thing in things:
        if isinstance(thing, np.ndarray):
            sha.update(f"{thing.shape}{thing.dtype}".encode())
            sha.update(np.ascontiguousarray(thing.T).data)  # tables are stored by column
        else:
            sha.update(json.dumps(thing, sort_keys=True).encode())
    return sha.hexdigest()[:16]


class Names:
    """File names that change with a part's data, settings, folds and code, and nothing else."""

    def __init__(self, data: Data, config: Config) -> None:
        self.config, table = config, data.table
        self.rows = digest(table.numbers, table.codes, table.schema.model_dump(), len(data.y))
        self.labels = digest(data.y, data.slices, data.target.objective, data.target.outputs)
        self.code = {name: _code(name) for name in LEARNERS}  # now: it may be edited as we train

    def __call__(self, name: str, part: Part) -> str:
        return f"{name}-{digest(self.causes(name, part.variant), asdict(part))}.safetensors"

    def causes(self, name: str, variant: int | None) -> list[object]:
        learner, settings = LEARNERS[name], self.config.model_dump()
        if variant is not None:  # adding an autoencoder leaves the others as they are
            settings["dae"] = self.config.dae.each()[variant].model_dump()
        causes = [self.rows, self.labels if learner.supervised else "", self.config.seed]
        causes += [self.code[name], *(settings[section] for section in learner.sections)]
        if learner.needs:
            causes += self.causes(learner.needs, variant if learner.by_autoencoder else None)
        return list(causes)


def _code(name: str) -> str:
    """People edit a template. This covers a learner's own file, its bases', and the shared ones."""
    own = {base.__module__.rpartition(".")[2] for base in LEARNERS[name].__mro__}
    shared = [*PACKAGE.glob("nn/*.py"), *PACKAGE.glob("data/*.py")]
    paths = [
        p for p in PACKAGE.glob("learners/[!_]*.py") if p.stem in own or p.stem not in LEARNERS
    ]
    return digest(*(path.read_text("utf-8") for path in sorted(paths + shared)))


def save_result(path: Path, result: Result) -> None:
    arrays = result.model | {"_scores": result.scores, "_seconds": np.array([result.seconds])}
    contiguous = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    files.write(path, safetensors.numpy.save(contiguous))


def load_result(path: Path, part: Part) -> Result:
    try:
        model = safetensors.numpy.load_file(path)
    except (OSError, SafetensorError) as error:
        raise InputError(
            f"{path} is absent or damaged ({error}). Delete it and run again."
        ) from None
    scores, seconds = model.pop("_scores"), model.pop("_seconds")
    return Result(part, model, scores, float(seconds[0]))


class CheckpointFile:
    """Saves a trainer's state every so many seconds, and never for over a tenth of the time."""

    def __init__(self, result: Path, seconds: float) -> None:
        self.path, self.seconds = result.with_suffix(".checkpoint"), seconds
        self.due = 0.0

    def load(self) -> State | None:
        self.due = time.monotonic() + self.seconds
        return safetensors.torch.load(self.path.read_bytes()) if self.path.exists() else None

    def offer(self, state: Callable[[], State]) -> None:
        if (start := time.monotonic()) >= self.due:
            files.write(self.path, safetensors.torch.save(state()))
            self.due = time.monotonic() + max(self.seconds, 10 * (time.monotonic() - start))
