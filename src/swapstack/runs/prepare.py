"""Where a run's settings and rows come from: files, Python, the demo, or an earlier command."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import tomlkit

from swapstack.config.load import (
    Options,
    anchored,
    competition_file,
    load,
    merge,
    named_files,
    read_toml,
    run_folder,
)
from swapstack.config.settings import Config
from swapstack.guess.complete import read_competition
from swapstack.kinds import resolved
from swapstack.progress import say
from swapstack.table.dataset import Dataset
from swapstack.table.sources import locate
from swapstack.table.submission import Form, read_form
from swapstack.task.metrics import check_metric


def read_inputs(config: Config, frames: Mapping[str, Any] = {}) -> tuple[Config, Dataset, Form]:
    """All that a run starts from: the complete settings, the rows, and the submission's form."""
    config, dataset = read_competition(config, frames)
    form = read_form(config, dataset.task, dataset.test_ids, frames.get("sample_submission"))
    return config, dataset, form


def settings(options: Options, frames: Mapping[str, Any]) -> Config:
    """Frames come without a competition file, so what `init` would write is found from them."""
    if frames and not options.competition:
        from swapstack.guess.infer import infer_settings

        resolved(load(options, {}))  # a mistyped setting stops the run before the rows are read
        config = load(options, merge(infer_settings(frames, options.layer()), _as_settings(frames)))
    else:
        config = load(options)
    check_metric(config.task, config.metric, config.weight, config.submit, config.blend.method)
    return config


def _as_settings(frames: Mapping[str, Any]) -> dict[str, Any]:
    """The files among the frames, so that config.toml can repeat the run."""
    named = {key: frames.get(key) for key in ("train", "test", "sample_submission")}
    layer: dict[str, Any] = {
        key: str(rows.resolve()) if isinstance(rows, Path) else "" for key, rows in named.items()
    }
    extra = [str(rows.resolve()) for rows in frames.get("extra", []) if isinstance(rows, Path)]
    return layer | {"extra": extra}


def paths(config: Config, frames: Mapping[str, Any], options: Options) -> list[Path]:
    """Every file that the run reads, and so must not write."""
    data, code = named_files(config.model_dump())
    tables = [name for name in (config.train, config.test, config.sample_submission) if name]
    tables += [join.file for join in config.join]
    found = [
        *(locate(Path(config.input), name) for name in tables),
        *frames.values(),
        *frames.get("extra", []),
    ]
    found += [Path(path) for path in [*data, *code]]
    file = competition_file(options)
    if not frames and file.name != "config.toml":
        found.append(file)
    return [path for path in found if isinstance(path, Path)]


def write_demo_files(folder: Path, train_rows: int, test_rows: int) -> str:
    from sklearn.metrics import roc_auc_score

    from swapstack.table.demo import write_demo

    place = folder.resolve() / "demo-input"
    y, risk = write_demo(place, train_rows, test_rows)
    best = 2 * roc_auc_score(y, risk) - 1
    say(f"Demo data: generated rows, on which the best possible Gini is {best:.4f}")
    return str(place)


def index_files(frames: Mapping[str, Any], labelled: np.ndarray) -> dict[str, bytes]:
    """The frames' indexes, by file name. `labelled` marks the training rows that were kept."""
    contents = {}
    for name in ("train", "test"):
        if not isinstance(frames.get(name), pd.DataFrame):
            continue
        index = frames[name].index[labelled] if name == "train" else frames[name].index
        try:
            content = pd.DataFrame({"row": 0}, index).to_parquet()
        except pa.ArrowException:  # labels of several types
            content = pd.DataFrame({"row": 0}, index.astype(str)).to_parquet()
        contents[f"{name}_index.parquet"] = content
    return contents


def command_text(options: Options, place: str, learners: list[str] | None) -> str:
    """command.toml. `place` is the input folder. `learners` are given where `train` added one."""
    given = options.layer()
    if not given.get("demo"):
        given["input"] = place
    if learners:
        given["learners"] = learners
    competition = str(options.competition.resolve()) if options.competition else ""
    return tomlkit.dumps({"competition": competition, "options": given})


def continued(options: Options) -> Options:
    """Repeat the run folder's own options, unless told of other data or another preset.

    The competition file and the user's code are read as they now stand. Where those are gone, as
    after a pull, the run's copies serve.
    """
    folder = options.output or run_folder(options, load(options))
    stored = folder / "config.toml"
    if options.competition or not stored.exists():
        return options
    layer = options.layer()
    before = anchored(read_toml(stored), folder)
    if any(key in layer and layer[key] != before.get(key) for key in ("input", "preset", "demo")):
        return options

    if (folder / "command.toml").exists():
        earlier = read_toml(folder / "command.toml")
        keywords = merge(earlier["options"], layer)
        code = [file for file in named_files(keywords)[1] if file.endswith((".py", ".pickle"))]
        needed = [earlier["competition"], keywords.get("input", ""), *code]
        if all(Path(path).exists() for path in needed):
            competition = Path(earlier["competition"]) if earlier["competition"] else None
            return replace(options, competition=competition, output=folder, keywords=keywords)
    say(f"Going on with the settings and the code stored in {folder}.")
    return replace(options, competition=stored, output=folder)
