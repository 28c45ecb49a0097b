"""Inside a Kaggle notebook: where the files are, where to write, and what is already done."""

import shutil
from dataclasses import replace
from pathlib import Path

from swapstack import files
from swapstack.config.load import Options, load, run_folder
from swapstack.config.settings import Config
from swapstack.data.sources import locate
from swapstack.errors import InputError
from swapstack.progress import say

WORKING_BYTES = 20 * 10**9  # all that Kaggle keeps of a notebook's output


def root() -> Path | None:
    """The folder that holds `input` and `working`, or None outside a notebook."""
    here = Path.cwd()
    for folder in [here.parent] * (here.name == "working") + [Path("/kaggle")]:
        if (folder / "input").is_dir() and (folder / "working").is_dir():
            return folder
    return None


def adapt(options: Options) -> Options:
    """In a notebook, fill in the places that were not given, and take up attached output."""
    if not (kaggle := root()):
        return options
    config, working = load(options), kaggle / "working"
    folder = options.output or working / run_folder(options, config)
    submission = working / ("demo-submission.csv" if config.demo else "submission.csv")
    options = replace(options, output=folder, submission=options.submission or submission)
    if not (config.demo or "input" in options.layer() or locate(Path(config.input), config.train)):
        try:
            options = replace(options, input=_competition(kaggle / "input", config))
        except InputError:
            if not (folder / "config.toml").exists():  # a stage may take up the folder's settings
                raise
    _take_up(kaggle, folder / "models")
    return options


def link_dataset(dataset: str, link: Path) -> None:
    """Make `link` lead to the attached dataset USER/NAME, in either layout."""
    inputs = (root() or Path("/kaggle")) / "input"
    newer = inputs / "datasets" / dataset
    link.symlink_to(newer if newer.is_dir() else inputs / newer.name)


def _competition(inputs: Path, config: Config) -> Path:
    layouts = [inputs / "competitions", inputs]
    places = [place for layout in layouts for place in sorted(layout.glob("*"))]
    named = [place for place in places if config.slug in ("", place.name)]
    found = [place for place in named if locate(place, config.train)]
    if not found:
        raise InputError(
            f"There is no {config.train} of {config.slug or 'a competition'} under {inputs}. "
            "Accept its rules and attach it with Add Input, or name its folder with --input."
        )
    if len(found) > 1 and not config.slug:
        raise InputError(f"Both {found[0]} and {found[1]} have {config.train}. Give --input.")
    return found[0]


def _take_up(kaggle: Path, models: Path) -> None:
    """Copy in attached notebooks' parts. Their names hash their causes, so stale ones lie idle."""
    layouts = ("*", "notebooks/*/*")
    earlier = {
        path.name: path
        for layout in layouts
        for path in sorted(kaggle.glob(f"input/{layout}/runs/*/models/[!.]*"))
    }
    here = {path.name for path in models.glob("*")}
    known = here | set(earlier)
    wanted = [
        path
        for name, path in earlier.items()
        if name not in here
        and not (path.suffix == ".checkpoint" and f"{path.stem}.safetensors" in known)
    ]
    if not wanted:
        return
    kept = [path for path in (kaggle / "working").rglob("*") if path.is_file()]
    if (needed := sum(path.stat().st_size for path in wanted + kept)) > WORKING_BYTES:
        raise InputError(
            f"With the attached notebooks' models, the working folder would hold {needed / 1e9:.1f}"
            f" GB, and Kaggle keeps {WORKING_BYTES / 1e9:.0f}. Attach only the one to go on from."
        )
    for path in wanted:
        with path.open("rb") as source, files.atomic(models / path.name) as copy:
            shutil.copyfileobj(source, copy)
    say(f"Took up {len(wanted)} finished parts and checkpoints from attached output.")
