"""Reading with plain errors, and writing that a kill or a full disk cannot leave half done."""

import atexit
import hashlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import BinaryIO

from swapstack.errors import InputError, RunError
from swapstack.progress import say


def read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None


def sha256(path: Path) -> str:
    return hashlib.sha256(read(path)).hexdigest()


@contextmanager
def writing(place: Path) -> Iterator[None]:
    """Explain a full disk, or a file or folder that is read-only."""
    try:
        yield
    except OSError as error:
        raise RunError(
            f"Cannot write {place}: {error.strerror or error}. What was finished is kept: "
            "put that right and repeat the command."
        ) from error


@contextmanager
def atomic(path: Path) -> Iterator[BinaryIO]:
    """Open a file that takes `path`'s place only once it is whole and on the disk."""
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


def write(path: Path, content: str | bytes) -> None:
    with atomic(path) as file:
        file.write(content.encode() if isinstance(content, str) else content)


def write_keeping(path: Path, content: bytes) -> None:
    """Write a file that a person may care about. A different, earlier one is kept beside it."""
    if path.is_file() and read(path) != content:
        kept = path.with_stem(f"{path.stem}.{sha256(path)[:8]}")
        write(kept, read(path))
        say(f"The earlier, different {path.name} is kept as {kept}.")
    write(path, content)


def move(source: Path, destination: Path) -> None:
    destination.parent.mkdir(parents=True, exist_ok=True)
    source.replace(destination)


@cache
def scratch() -> Path:
    """A temporary folder that lasts as long as this process."""
    folder = tempfile.mkdtemp(prefix="swapstack-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder).resolve()
