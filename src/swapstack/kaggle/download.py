"""Fetch a competition's files into the input folder."""

import filecmp
import shlex
import tempfile
import zipfile
import zlib
from pathlib import Path

from swapstack.config.load import Options, load
from swapstack.errors import RunError
from swapstack.files import move, writing
from swapstack.kaggle import client
from swapstack.progress import say


def download(slug: str | None, options: Options) -> None:
    """Without `slug`, the competition is that of the settings."""
    config = load(options)
    slug = client.competition(slug or config.slug)
    folder = Path(config.input)
    say(f"Downloading {slug}")
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
    # Inside the folder, so that moving a file into place is one step.
    with writing(folder), tempfile.TemporaryDirectory(prefix=".download-", dir=folder) as hidden:
        stage = Path(hidden)
        client.download(slug, stage)
        fresh = stage / "unpacked"
        names = _unpack(stage / f"{slug}.zip", fresh)
        present = [name for name in names if (folder / name).exists()]
        other = [n for n in present if not filecmp.cmp(fresh / n, folder / n, shallow=False)]
        if other:
            kept = Path(tempfile.mkdtemp(prefix="earlier-", dir=folder))
            for name in other:
                move(folder / name, kept / name)
            say(f"The earlier, different {', '.join(map(str, other))}: kept in {kept}.")
        for name in names:
            move(fresh / name, folder / name)
    print(f"{len(names)} files in {folder}")
    if slug != config.slug:
        print(f"Next: swapstack init {shlex.quote(str(folder))} --set slug={slug}")


def _unpack(archive: Path, folder: Path) -> list[Path]:
    try:
        with zipfile.ZipFile(archive) as opened:
            opened.extractall(folder)  # checks every file's checksum
        names = sorted(path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
        if not names:
            raise zipfile.BadZipFile("it holds no files")
    except (FileNotFoundError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise RunError(
            f"The download is not a whole zip ({error}). Your files are as they were: try again."
        ) from None
    return names
