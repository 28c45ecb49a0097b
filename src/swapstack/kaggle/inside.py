"""Inside a Kaggle notebook: where the files are, where to write, and what is already done."""

import shutil
from dataclasses import replace
from pathlib import Path

from swapstack import files
from swapstack.config.load import Options, load, run_folder
from swapstack.errors import InputError
from swapstack.kaggle import archive
from swapstack.machine import kaggle_folder
from swapstack.progress import say
from swapstack.table.sources import locate

WORKING_BYTES = 20 * 10**9  # all that Kaggle keeps of a notebook's output


def adapt(options: Options) -> Options:
    """Fill in the places that were not given, and take up attached output."""
    kaggle = kaggle_folder()
    config = load(options)
    working = kaggle / "working"
    folder = options.output or working / run_folder(options, config)
    submission = working / ("demo-submission.csv" if config.demo else "submission.csv")
    options = replace(options, output=folder, submission=options.submission or submission)
    if not (config.demo or "input" in options.layer() or locate(Path(config.input), config.train)):
        try:
            options = replace(options, input=competition_folder(config.slug, config.train))
        except InputError:
            if not (folder / "config.toml").exists():  # a stage may take up the folder's settings
                raise
    _take_up(kaggle, folder)
    return options


def attached(kind: str, name: str) -> Path:
    """The folder of the input USER/NAME, among "datasets" or "notebooks", in either layout."""
    inputs = kaggle_folder() / "input"
    newer = inputs / kind / name
    return newer if newer.is_dir() else inputs / newer.name


def competition_folder(slug: str, train: str) -> Path:
    inputs = kaggle_folder() / "input"
    layouts = [inputs / "competitions", inputs]
    places = [place for layout in layouts for place in sorted(layout.glob("*"))]
    named = [place for place in places if slug in ("", place.name)]
    found = [place for place in named if locate(place, train)]
    if not found:
        raise InputError(
            f"There is no {train} of {slug or 'a competition'} under {inputs}. "
            "Accept its rules and attach it with Add Input, or name its folder with --input."
        )
    if len(found) > 1 and not slug:
        raise InputError(f"Both {found[0]} and {found[1]} have {train}. Give --input.")
    return found[0]


def _take_up(kaggle: Path, folder: Path) -> None:
    """Copy in attached notebooks' work. A file's name hashes its causes, so stale ones lie idle."""
    runs = [
        *sorted(kaggle.glob("input/*/runs/*")),
        *sorted(kaggle.glob("input/notebooks/*/*/runs/*")),
    ]
    earlier = {folder / file.place: file for run in runs for file in archive.work(run)}
    wanted = {place: file for place, file in earlier.items() if not place.exists()}
    if not wanted:
        return
    needed = sum(file.size for file in wanted.values())
    needed += sum(path.stat().st_size for path in archive.visible_files(kaggle / "working"))
    if needed > WORKING_BYTES:
        raise InputError(
            f"With the attached notebooks' models, the working folder would hold {needed / 1e9:.1f}"
            f" GB, and Kaggle keeps {WORKING_BYTES / 1e9:.0f}. Attach only the one to go on from."
        )
    for place, file in wanted.items():
        with file.source.open("rb") as source, files.atomic(place) as copy:
            shutil.copyfileobj(source, copy)
    say(f"Took up {len(wanted)} files of earlier work from attached output.")
