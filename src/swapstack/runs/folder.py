"""The run folder: one run at a time, nothing overwritten that it did not make, nothing lost."""

import json
import os
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from swapstack import files
from swapstack.config.load import read_toml
from swapstack.errors import InputError
from swapstack.progress import say

RESULTS = ["oof.csv", "test.csv", "submission.csv"]
# What a finished run replaces. The summary vouches for the rest, so it comes last.
WRITTEN = [
    *RESULTS,
    *("drift.csv", "importance.csv", "curves.csv", "reconstruction.csv", "report.html"),
    *("blend.json", "reader.json", "rows.parquet", "joins", "model.json", "code", "members"),
    *("train_index.parquet", "test_index.parquet", "command.toml"),
    *("config.toml", "summary.json"),
]
STORES = ("models", "predictions")  # these only grow, until `clean`
STORED_NAME = r".+-[0-9a-f]{16}\b.*"


def is_run(folder: Path) -> bool:
    with suppress(InputError):
        return {"format", "preset"} <= read_toml(folder / "config.toml").keys()
    return False


def is_format1(folder: Path) -> bool:
    for name in ("model.json", "summary.json"):  # blending again rewrites only the summary
        with suppress(OSError, ValueError, KeyError, TypeError):
            return json.loads((folder / name).read_bytes())["format"] == 1
    return False


def check_output(folder: Path, submission: Path | None, inputs: Sequence[Path]) -> None:
    """Refuse a run folder or a submission that would write over somebody's file."""
    written = [folder / name for name in WRITTEN]
    refuse_overwrite(written, inputs)
    found = [path for path in written if path.exists()]
    if found and not is_run(folder):
        raise InputError(
            f"{found[0]} is not a run's own, and a run would replace it. Choose another --output."
        )
    if submission:
        others = [path for path in written if path.name != "submission.csv"]
        refuse_overwrite([submission], [*inputs, *others])
        if submission.is_dir():
            raise InputError(f"--submission names a file, but {submission} is a folder.")


def refuse_overwrite(outputs: Sequence[Path], inputs: Sequence[Path]) -> None:
    for output in outputs:
        for needed in inputs:
            linked = output.exists() and needed.exists() and output.samefile(needed)
            if output.resolve() == needed.resolve() or (linked and output.name != needed.name):
                raise InputError(
                    f"Writing {output} would replace {needed}, which the run needs. "
                    "Choose another --output or --submission."
                )


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Hold a run folder for this process alone. The system lets go of it if the process dies."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock = FileLock(folder.resolve() / ".lock", is_singleton=True).acquire(timeout=0)
    except Timeout:
        raise InputError(
            f"Another run is using {folder}. Wait, or choose another --output."
        ) from None
    except OSError as error:
        raise InputError(f"Cannot use {folder} as a run folder: {error.strerror}.") from None
    with lock:
        for leftover in [*folder.glob(".*.partial"), *folder.glob("*/.*.partial")]:
            leftover.unlink()
        yield


@contextmanager
def replacing(folder: Path) -> Iterator[Path]:
    """An empty folder to write a run into. Once whole, it replaces the run in `folder`."""
    check_output(folder, None, [])
    with locked(folder):
        draft = folder / ".draft"
        _remove(draft)
        draft.mkdir()
        try:
            yield draft
            _keep_earlier(folder, draft)
            (folder / "summary.json").unlink(missing_ok=True)
            for name in WRITTEN:
                if (folder / name).is_dir() or not (draft / name).exists():
                    _remove(folder / name)
                if (draft / name).exists():
                    (draft / name).replace(folder / name)
        finally:
            _remove(draft)


def results(folder: Path) -> set[str]:
    """What tells one run from another: its metric, and a hash of each of its tables of results."""
    paths = [folder / name for name in RESULTS]
    found = {f"{path.name} {files.sha256(path)}" for path in paths if path.exists()}
    with suppress(OSError, ValueError, KeyError):
        found.add(json.loads((folder / "summary.json").read_bytes())["metric"])
    return found


def find_run(folder: Path, wanted: set[str]) -> Path:
    """Where the run with these `results` now lies: in the folder, or among those it replaced."""
    for place in [folder, *sorted(folder.glob("earlier/*"))]:
        if place.exists() and wanted <= results(place):
            return place
    raise InputError(f"This run is no longer in {folder}: it has been moved, edited or deleted.")


def link_run(source: Path, destination: Path) -> None:
    """Copy a run, whole. Stored models never change, so hard links serve for them."""
    destination.mkdir(parents=True, exist_ok=True)
    copy(source, destination, [*WRITTEN, "submissions.json"])
    for path in used_files(source):
        link = destination / path.relative_to(source)
        link.parent.mkdir(exist_ok=True)
        try:
            os.link(path, link)
        except OSError:
            shutil.copy(path, link)


def copy(source: Path, destination: Path, names: Sequence[str]) -> None:
    for name in names:
        if (source / name).is_dir():
            shutil.copytree(source / name, destination / name)
        elif (source / name).exists():
            shutil.copyfile(source / name, destination / name)


def used_files(folder: Path) -> list[Path]:
    """The stored models and predictions that the run's model.json names, in any format."""
    named = (folder / "model.json").read_text("utf-8") if (folder / "model.json").exists() else ""
    return [
        path for path in _stored(folder) if json.dumps(path.stem, ensure_ascii=False)[:-1] in named
    ]


def clean(folder: Path, earlier: bool) -> int:
    """Delete what the finished run does not use, and return how many bytes that frees."""
    if not (folder / "summary.json").exists():
        raise InputError(f"{folder} holds no finished run, so all its models may still be needed.")
    with locked(folder):
        before = _bytes(folder)
        for path in set(_stored(folder)) - set(used_files(folder)):
            path.unlink()
        if earlier:
            _remove(folder / "earlier")
        return before - _bytes(folder)


def _keep_earlier(folder: Path, draft: Path) -> None:
    if (folder / "summary.json").exists() and not results(folder) <= results(draft):
        places = (folder / "earlier" / str(number) for number in count(1))
        kept = next(place for place in places if not place.exists())
        link_run(folder, draft / "earlier")
        kept.parent.mkdir(exist_ok=True)
        (draft / "earlier").rename(kept)
        say(f"The earlier, different run is kept as {kept}.")


def _stored(folder: Path) -> list[Path]:
    paths = [path for store in STORES for path in (folder / store).glob("*")]
    return [path for path in paths if re.fullmatch(STORED_NAME, path.name)]


def _bytes(folder: Path) -> int:
    stats = [path.stat() for path in folder.rglob("*") if path.is_file()]
    return sum({stat.st_ino: stat.st_size for stat in stats}.values())


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
