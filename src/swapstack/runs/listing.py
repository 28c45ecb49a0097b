"""List the runs, best first: their scores here and on Kaggle, and what sets each apart."""

import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import pandas as pd

from swapstack.config.load import Layer, Options, flatten, load, read_toml
from swapstack.errors import InputError
from swapstack.progress import say
from swapstack.runs.answers import read_predictions
from swapstack.runs.record import SENT, SETTINGS, pushed, read_sent
from swapstack.runs.summary import read_summary
from swapstack.task.metrics import shown_name

COLUMNS = ["run", "metric", "score", "state", "public", "private", "other_folds", "differences"]
NO_DIFFERENCE = {"format", "demo", "preset", "input"}


@dataclass
class Listed:
    run: str
    settings: Layer  # flat, with a hash of each of the user's files as `code:NAME`
    data: str  # the input folder; empty for the demo
    state: str
    metric: str = ""
    score: float | None = None
    rank: float | None = None  # the lowest is the best
    folds: str = ""
    public: str = "-"
    private: str = "-"


def list_runs(parent: Path) -> pd.DataFrame:
    """A row for each run. `other_folds` marks those unlike most runs on the same data."""
    runs = []
    for folder in sorted([*parent.glob("*"), *parent.glob("*/earlier/*")]):
        stored = [path for path in (folder / "config.toml", folder / SETTINGS) if path.is_file()]
        try:
            if stored:
                runs.append(_listed(folder.relative_to(parent).as_posix(), folder, stored[0]))
        except InputError as error:
            say(f"Left out: {error}")
    if not runs:
        return pd.DataFrame(columns=COLUMNS)
    table = pd.DataFrame([vars(run) for run in runs]).astype({"score": float, "rank": float})
    table["other_folds"] = [_has_other_folds(run, runs) for run in runs]
    table["differences"] = [_differences(run, runs) for run in runs]
    table = table.sort_values(["data", "metric", "rank"], ascending=[False, False, True])
    table["metric"] = table["metric"].map(shown_name)
    return table[COLUMNS].reset_index(drop=True)


def print_runs(parent: Path) -> None:
    runs = list_runs(parent)
    if runs.empty:
        print(f"There are no runs in {parent}.")
        return
    notes = runs["other_folds"].map({True: "[folds differ] ", False: ""}) + runs["differences"]
    rows = [["run", "score", "public", "private", "settings that differ"]]
    rows += runs[["run", "state", "public", "private"]].assign(notes=notes).to_numpy().tolist()
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())


def _listed(name: str, folder: Path, config: Path) -> Listed:
    settings = read_toml(config)
    outside = settings.get("blend", {}).pop("outside", None)
    if outside:
        settings["outside"] = list(outside)  # their names, without all their paths
    data = "" if settings.get("demo") else str(settings.get("input", ""))
    state = "not pushed" if config == folder / SETTINGS else "not finished"
    run = Listed(name, flatten(settings), data, "not pulled" if pushed(folder) else state)
    if not (folder / "summary.json").exists():
        return run

    summary = read_summary(folder)
    files = {file: digest for file, digest in summary.code.items() if not file.endswith(".pickle")}
    run.settings |= {f"code:{file}": digest[:8] for file, digest in files.items()}
    run.state = summary.describe() + (" (demo)" if summary.demo else "")
    run.metric = summary.metric
    run.score = summary.models["blend"].score
    if run.score is not None:
        run.rank = -run.score if summary.higher_is_better else run.score
    with suppress(InputError):
        run.folds = summary.folds or read_predictions(folder).folds_hash()
    # A folder that was run again has another submission, which the old scores do not describe.
    sent = [own for own in read_sent(folder / SENT) if own.sha256 == summary.submission_sha256]
    if sent:
        run.public = sent[-1].status.lower()
    for own in sent:
        run.public = own.public or run.public
        run.private = own.private or run.private
    return run


def _has_other_folds(run: Listed, runs: list[Listed]) -> bool:
    counts = Counter(other.folds for other in runs if other.folds and other.data == run.data)
    return bool(run.folds) and run.folds != counts.most_common(1)[0][0]


def _differences(run: Listed, runs: list[Listed]) -> str:
    """What sets the run apart from others on its data, less what its preset implies."""
    shown = {}
    if run.data and len({other.data for other in runs} - {""}) > 1:
        shown["input"] = Path(run.data).name
    preset = str(run.settings.get("preset"))
    if any(str(other.settings.get("preset")) != preset for other in runs):
        shown["preset"] = preset
    alike = [other.settings for other in runs if other.data == run.data]
    for key, value in run.settings.items():
        if key in NO_DIFFERENCE:
            continue
        differs = any(other.get(key) != value for other in alike if _could_have(other, key))
        if differs and value != _preset(preset).get(key):
            shown[key] = value
    return " ".join(f"{key}={_brief(value)}" for key, value in shown.items())


def _could_have(settings: Layer, key: str) -> bool:
    """A learner that only one run has shows in `learners`, without all of its settings."""
    if "." not in key or key.startswith(("code:", "columns.")):
        return True
    table = key.partition(".")[0]
    return any(name.startswith(f"{table}.") for name in settings)


def _brief(value: object) -> str:
    text = " ".join(str(value).split())
    text = re.sub(r".*-(\w{6})\w*\.pickle:(\w+)", r"\2#\1", text)  # an object from a notebook
    if isinstance(value, list):
        text = f"[{','.join(map(_brief, value))}]"
    return text if len(text) <= 80 else f"{text[:79]}…"


@cache
def _preset(name: str) -> Layer:
    from swapstack.kinds import resolved

    try:
        return flatten(resolved(load(Options(preset=name), {})).model_dump())
    except InputError:  # an unknown preset, or one whose library is not installed
        return {}
