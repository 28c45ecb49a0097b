"""Finished jobs and checkpoints on disk. Predictions are plain arrays, kept apart from models."""

import io
import time
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from swapstack import files
from swapstack.progress import say
from swapstack.runs.code import digest
from swapstack.runs.jobs import Job, Result


@dataclass(frozen=True)
class Store:
    folder: Path

    def save(self, job: Job, result: Result) -> None:
        files.write(self.model(job.name), result.model)
        with files.atomic(self._predictions(job)) as file:
            arrays: dict[str, Any] = {**result.arrays, "model": digest(result.model)}
            np.savez(file, **arrays)
        for checkpoint in self.folder.glob(f"models/{job.name}*.checkpoint"):
            checkpoint.unlink()

    def has(self, job: Job) -> bool:
        """Whether the job is finished, and both its files are whole."""
        if not self._predictions(job).exists():
            return False
        try:
            if self.arrays(job)["model"] == digest(self.model(job.name).read_bytes()):
                return True
        except (OSError, ValueError, EOFError, KeyError, zipfile.BadZipFile):
            pass
        say(f"{job}: its stored files are damaged, so it is trained again.")
        return False

    def arrays(self, job: Job) -> dict[str, np.ndarray]:
        return dict(np.load(io.BytesIO(self._predictions(job).read_bytes())))

    def model(self, name: str) -> Path:
        return self.folder / "models" / f"{name}.pickle"

    def _predictions(self, job: Job) -> Path:
        return self.folder / "predictions" / f"{job.name}.npz"


@dataclass
class CheckpointFile:
    """Saves a network's training every so many seconds, and never for over a tenth of the time."""

    path: Path  # without its suffix
    seconds: float
    due: float = 0.0

    def __truediv__(self, number: int) -> "CheckpointFile":
        """A checkpoint of its own for one of several networks."""
        return CheckpointFile(Path(f"{self.path}-{number}"), self.seconds)

    def load(self) -> dict[str, Any] | None:
        import torch

        self.due = time.monotonic() + self.seconds
        try:
            content = Path(f"{self.path}.checkpoint").read_bytes()
        except FileNotFoundError:
            return None
        if digest(content[16:]).encode() != content[:16]:
            say(f"{self.path.name}: the checkpoint is damaged, so training starts afresh.")
            return None
        return dict(torch.load(io.BytesIO(content[16:]), "cpu", weights_only=True))

    def offer(self, state: Callable[[], dict[str, Any]]) -> None:
        import torch

        if (start := time.monotonic()) >= self.due:
            torch.save(state(), buffer := io.BytesIO())
            content = buffer.getvalue()
            files.write(Path(f"{self.path}.checkpoint"), digest(content).encode() + content)
            self.due = time.monotonic() + max(self.seconds, 10 * (time.monotonic() - start))
