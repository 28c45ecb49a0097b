"""Checkpoints, so that a network's training goes on where it was stopped.

Inside `with checkpoints(...)`, every Trainer saves and resumes by itself.
"""

import hashlib
import io
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import count
from pathlib import Path
from typing import Any

from swapstack import files
from swapstack.progress import say

State = dict[str, Any]
HASH_BYTES = 32


class Checkpoint:
    """One training's file. It is saved every so many seconds, in at most a tenth of the time."""

    def __init__(self, path: Path, seconds: float) -> None:
        self.path, self.seconds = path, seconds
        self.due = time.monotonic() + seconds

    def load(self) -> State | None:
        import torch  # a run without networks never loads it

        if not self.path.exists():
            return None
        stored = self.path.read_bytes()
        checksum, content = stored[:HASH_BYTES], stored[HASH_BYTES:]
        if hashlib.sha256(content).digest() != checksum:
            say(f"{self.path.name}: the checkpoint is damaged, so training starts afresh.")
            return None
        return dict(torch.load(io.BytesIO(content), "cpu", weights_only=True))

    def offer(self, state: Callable[[], State]) -> None:
        """Save `state()`, if it is time to."""
        import torch

        start = time.monotonic()
        if start < self.due:
            return
        buffer = io.BytesIO()
        torch.save(state(), buffer)
        files.write(self.path, hashlib.sha256(buffer.getvalue()).digest() + buffer.getvalue())
        self.due = time.monotonic() + max(self.seconds, 10 * (time.monotonic() - start))


_available: ContextVar[Iterator[Checkpoint] | None] = ContextVar("checkpoints", default=None)


@contextmanager
def checkpoints(stem: Path | None, seconds: float) -> Iterator[None]:
    """The trainings inside use STEM-0.checkpoint, STEM-1.checkpoint and so on. None saves none."""
    numbered = (Checkpoint(Path(f"{stem}-{i}.checkpoint"), seconds) for i in count())
    token = _available.set(numbered if stem else None)
    try:
        yield
    finally:
        _available.reset(token)


def next_checkpoint() -> Checkpoint | None:
    available = _available.get()
    return next(available) if available else None
