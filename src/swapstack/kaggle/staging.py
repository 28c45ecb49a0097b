"""A download lands in a hidden folder, and takes its place only once it is whole."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from swapstack.errors import RunError


@contextmanager
def staging(folder: Path) -> Iterator[Path]:
    """A temporary folder inside `folder`, so that moving a file out of it is one step."""
    with writing(folder), tempfile.TemporaryDirectory(prefix=".download-", dir=folder) as name:
        yield Path(name)


@contextmanager
def writing(folder: Path) -> Iterator[None]:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        yield
    except OSError as error:
        raise RunError(
            f"Cannot write in {folder}: {error.strerror or error}. "
            "Put that right and repeat the command."
        ) from error


def contents(folder: Path) -> list[Path]:
    """Every file under a folder, relative to it."""
    return sorted(path.relative_to(folder) for path in folder.rglob("*") if path.is_file())


def move(source: Path, destination: Path) -> None:
    destination.parent.mkdir(parents=True, exist_ok=True)
    source.replace(destination)
