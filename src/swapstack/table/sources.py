"""Find tables in a folder or its zips, and name them in whatever goes wrong with them."""

import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePath

from swapstack.errors import InputError

Source = Path | zipfile.Path
SUFFIXES = (".csv", ".tsv", ".gz", ".parquet", ".pq")


class TableError(InputError):
    """Its message speaks of "the table", and `reading` puts the file's name in that place."""


def tables(place: Source) -> list[Source]:
    """The tables in a folder, then those in its zips; or those in a zip, at any depth."""
    if place.name.lower().endswith(".zip") and place.is_file():
        with reading(place):
            archive = zipfile.ZipFile(
                place if isinstance(place, Path) else io.BytesIO(place.read_bytes())
            )
        archive.filename = str(place)  # for messages about a zip inside a zip
        entries: list[Source] = [zipfile.Path(archive, name) for name in archive.namelist()]
    else:
        entries = list(place.iterdir()) if place.is_dir() else []
    entries = sorted((e for e in entries if e.is_file() and not e.name.startswith(".")), key=str)
    plain = [entry for entry in entries if entry.name.lower().endswith(SUFFIXES)]
    zips = [entry for entry in entries if entry.name.lower().endswith(".zip")]
    return plain + [table for archive in zips for table in tables(archive)]


def locate(folder: Path, name: str) -> Source | None:
    """The table called `name`, or the same one packed another way: train.csv finds train.csv.gz."""
    if (folder / name).is_file():
        return folder / name
    found = [table for table in tables(folder) if stem(table.name) == stem(name)]
    return min(found, key=lambda table: table.name != name, default=None)


def find(folder: str, name: str) -> Source:
    """A table of the competition, or the file at an absolute path."""
    source = locate(Path(folder), name)
    if source is None:
        what = f"{name} in" if Path(folder).exists() else "folder"
        raise InputError(
            f"There is no {what} {folder}. Fetch the competition's files with `swapstack "
            "download`, point --input at them, or try generated data with --demo. For another "
            "competition, run `swapstack init` first."
        )
    return source


def size(source: Source) -> int:
    if isinstance(source, Path):
        return source.stat().st_size
    return source.root.getinfo(source.at).file_size


def stem(name: str) -> str:
    """
    >>> stem("data/Train.csv.gz"), stem("sampleSubmission.csv")
    ('train', 'samplesubmission')
    """
    name = PurePath(name).name.lower()
    while name.endswith((*SUFFIXES, ".zip")):
        name = name.rpartition(".")[0]
    return name.replace("_", "")


@contextmanager
def reading(source: Source | str) -> Iterator[None]:
    """Report a file that is absent, cut short, corrupt or wrong inside as bad input, by name."""
    try:
        yield
    except TableError as error:
        raise InputError(
            re.sub("[Tt]he table", lambda _: str(source), str(error), count=1)
        ) from None
    except MemoryError:
        raise InputError(
            f"Memory ran out while reading {source}. Free some, take fewer rows, or list the "
            "columns that you can spare in columns.drop."
        ) from None
    except (OSError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        cause = getattr(error, "strerror", None) or f"{error}. Download or save it again"
        raise InputError(f"Cannot read {source}: {cause}.") from None
