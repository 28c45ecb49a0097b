"""A run's models and their predictions, packed in a few zip files for a notebook's output.

A full run has hundreds of them, and Kaggle lists and serves an output one file at a time.
"""

import shutil
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from swapstack import files

PACKED = ("models", "predictions")
PARTS = "models-*.zip"
PART_BYTES = 200 * 10**6  # about the most that is fetched again after a failure
MARK = b"swapstack"  # ends a whole part. Half of one may end in a zip that it holds


class WorkFile(NamedTuple):
    place: Path  # in a run folder
    source: Path | zipfile.Path
    size: int


def pack(run: Path) -> None:
    """One part at a time takes the place of its files, so little more disk is needed."""
    waiting = [path for name in PACKED for path in visible_files(run / name)]
    number = len(list(run.glob(PARTS)))
    while waiting:
        number += 1
        packed = []
        part = run / PARTS.replace("*", str(number))
        with files.atomic(part) as file, zipfile.ZipFile(file, "w") as archive:
            archive.comment = MARK
            while waiting and file.tell() < PART_BYTES:
                packed.append(waiting.pop())
                archive.write(packed[-1], packed[-1].relative_to(run))
        for path in packed:
            path.unlink()


def copy_unpacked(run: Path, destination: Path) -> None:
    """From a read-only input to a run folder that `predict` can use."""
    for path in visible_files(run):
        if path.match(PARTS):
            shutil.unpack_archive(path, destination)
        else:
            copy = destination / path.relative_to(run)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, copy)


def is_whole(part: Path) -> bool:
    try:
        with zipfile.ZipFile(part) as archive:
            return archive.comment == MARK and archive.testzip() is None
    except (OSError, EOFError, zipfile.BadZipFile):
        return False


def work(run: Path) -> Iterator[WorkFile]:
    """Each file that resuming can use, packed or not."""
    for name in (*PACKED, "tuning"):
        for path in visible_files(run / name):
            yield WorkFile(path.relative_to(run), path, path.stat().st_size)
    for part in sorted(run.glob(PARTS)):
        root = zipfile.Path(part)
        for entry in root.root.infolist():
            place = Path(entry.filename)
            if place.parts[0] in PACKED and ".." not in place.parts:
                yield WorkFile(place, root / entry.filename, entry.file_size)


def visible_files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("**/[!.]*") if path.is_file())
