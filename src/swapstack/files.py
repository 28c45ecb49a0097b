"""Writing that a kill or a full disk cannot leave half done."""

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

from swapstack.errors import RunError
from swapstack.progress import say


@contextmanager
def atomic(path: Path) -> Iterator[BinaryIO]:
    """Open a file that takes `path`'s place only once it is whole and on the disk."""
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise RunError(
            f"Cannot write {path}: {error.strerror or error}. What was finished is kept: "
            "put that right and repeat the command."
        ) from error
    finally:
        if partial.exists():
            partial.unlink()


def write(path: Path, content: str | bytes) -> None:
    with atomic(path) as file:
        file.write(content.encode() if isinstance(content, str) else content)


def write_keeping(path: Path, content: bytes) -> None:
    """Write a file that a person may care about. A different, earlier one is kept beside it."""
    if path.is_file() and (earlier := path.read_bytes()) != content:
        kept = path.with_stem(f"{path.stem}.{hashlib.sha256(earlier).hexdigest()[:8]}")
        write(kept, earlier)
        say(f"The earlier, different {path.name} is kept as {kept}.")
    write(path, content)


@cache
def scratch() -> Path:
    """A temporary folder that lasts as long as this process."""
    folder = tempfile.mkdtemp(prefix="swapstack-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder).resolve()
