"""Finished jobs on disk. Predictions are plain arrays, kept apart from the pickled models."""

import pickle
import zipfile
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from swapstack import files
from swapstack.errors import InputError
from swapstack.progress import say
from swapstack.runs.code import digest
from swapstack.runs.jobs import Job, Model

Arrays = dict[str, np.ndarray]


@dataclass(frozen=True)
class Result:
    model: bytes  # a pickled Model
    arrays: Arrays  # `oof`, `test`, `seconds`, `libraries`, and the estimator's report


@dataclass(frozen=True)
class Store:
    folder: Path

    def save(self, job: Job, result: Result) -> None:
        files.write(self.model_file(job.name), result.model)
        with files.atomic(self._arrays_file(job)) as file:
            arrays: dict[str, Any] = {**result.arrays, "model": digest(result.model)}
            np.savez(file, **arrays)
        for checkpoint in self.folder.glob(f"models/{job.name}-*.checkpoint"):
            checkpoint.unlink()

    def has(self, job: Job) -> bool:
        """Whether the job is finished, and both its files are whole."""
        if not self._arrays_file(job).exists():
            return False
        try:
            if self.arrays(job)["model"] == digest(self.model_file(job.name).read_bytes()):
                return True
        except (OSError, ValueError, EOFError, KeyError, zipfile.BadZipFile):
            pass
        say(f"{job}: its stored files are damaged, so it is trained again.")
        return False

    def delete(self, job: Job) -> None:
        self._arrays_file(job).unlink(missing_ok=True)
        self.model_file(job.name).unlink(missing_ok=True)

    def arrays(self, job: Job, without: Collection[str] = ()) -> Arrays:
        with self._arrays_file(job).open("rb") as file:
            stored = np.load(file)
            return {name: stored[name] for name in stored if name not in without}

    def model(self, name: str) -> Model:
        path = self.model_file(name)
        try:
            return pickle.loads(path.read_bytes())
        except (OSError, EOFError, pickle.UnpicklingError) as error:
            raise InputError(f"{path} is absent or damaged ({error}). Repeat the run.") from None

    def model_file(self, name: str) -> Path:
        return self.folder / "models" / f"{name}.pickle"

    def _arrays_file(self, job: Job) -> Path:
        return self.folder / "predictions" / f"{job.name}.npz"
