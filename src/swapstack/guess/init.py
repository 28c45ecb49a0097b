"""Write a short, commented competition file from what the files show."""

import re
import shlex
import zlib
from pathlib import Path
from typing import Any

from swapstack import files
from swapstack.config.load import (
    FOLD_DETAILS,
    Layer,
    anchored,
    assignments,
    merge,
    read_layer,
    validate,
)
from swapstack.config.settings import Config
from swapstack.errors import InputError
from swapstack.guess.complete import complete
from swapstack.guess.findings import Findings, dotted, nested
from swapstack.guess.infer import infer
from swapstack.guess.joined_ids import with_joined_id
from swapstack.guess.side_tables import choose_joins
from swapstack.progress import say
from swapstack.table.dataset import read_rows
from swapstack.table.sources import Source, locate, reading, size, stem, tables
from swapstack.task.metrics import check_metric

MARKS = "# So that the next init can tell its own findings from your settings:"


def init(
    folder: Path,
    targets: list[str] | None = None,
    metric: str | None = None,
    positive: str | None = None,
    competition: Path | None = None,
    settings: list[str] | None = None,
) -> None:
    """Write `competition`, which is `folder/competition.toml` by default, and print it."""
    path = competition or (folder if folder.is_dir() else folder.parent) / "competition.toml"
    target = targets[0] if targets and len(targets) == 1 else targets
    options = {"target": target, "metric": metric, "positive": positive}
    layer = assignments(settings or []) | {key: value for key, value in options.items() if value}
    layer = anchored(layer, Path.cwd())
    layer = merge(_edits(path, layer), layer)

    found = Findings(dotted(layer))
    infer(found, _files(found, folder), validate(anchored(layer, path.parent)))
    place = "." if path.parent.resolve() == folder.resolve() else str(folder.resolve())
    first = dict.fromkeys(("input", "train", "test", "sample_submission", "id"))
    found.settings = first | found.chosen | found.settings | {"input": place}
    config = validate(anchored(nested(found.settings), path.parent))
    check_metric(config.task, config.metric, config.weight, config.submit, config.blend.method)
    with reading(folder):
        if not config.id:
            config = with_joined_id(config, {}, found)
        rows = read_rows(config)
        config, dataset = complete(config, rows, found, training=False)  # stops where a run would
        if "join" not in found.chosen:
            used = [config.train, config.test, config.sample_submission, *config.extra]
            choose_joins(_other_tables(folder, used), config, rows, dataset, found)

    text = found.text()
    marks = [_mark(*item) for item in found.settings.items() if item[0] not in found.chosen]
    files.write_keeping(path, f"{text}\n{MARKS}\n# {' '.join(marks)}\n".encode())
    command = ["swapstack", "run"]
    if competition:
        command += ["--competition", str(competition)]
    elif folder.resolve() != Path("input").resolve():
        command += ["--input", str(folder)]
    print(f"{text}\nWrote {path}. Check the guesses, then run `{shlex.join(command)}`.")


def _files(found: Findings, folder: Path) -> dict[str, Source | None]:
    """Which of the folder's tables are the training file, the test file and the sample."""
    present = tables(folder)
    if not present:
        raise InputError(f"There is no CSV, Parquet, gzip or zip table in {folder}.")
    extra = {stem(name) for name in validate({"extra": found.chosen.get("extra", [])}).extra}
    present = [table for table in present if stem(table.name) not in extra]
    chosen = {}
    for key, word in (("sample_submission", "submission"), ("test", "test"), ("train", "train")):
        alike = [table for table in present if word in stem(table.name)]
        alike = [table for table in alike if stem(table.name) == stem(key)] or alike
        if len({stem(table.name) for table in alike}) > 1 and key not in found.chosen:
            names = ", ".join(table.name for table in alike)
            raise InputError(f"Which of {names} is it? Say so with --set {key}=FILE.")
        present = [table for table in present if table not in alike]
        if key == "train" and not alike and present:
            name = found.note(key, max(present, key=size).name, "a guess, the largest table")
        else:
            name = found.note(key, alike[0].name if alike else "", "" if alike else "none found")
        chosen[key] = locate(folder, name) if name else None
        if name and not chosen[key] and name != Config().sample_submission:
            raise InputError(f"There is no {name} in {folder}.")
    if not chosen["sample_submission"]:  # the default may be absent, and counts if it comes later
        found.note("sample_submission", Config().sample_submission, "none found, and none needed")
    if not chosen["train"]:
        raise InputError(f"{folder} has no training file. Name it with --set train=FILE.")
    return chosen


def _other_tables(folder: Path, used: list[str]) -> list[Source]:
    """Each once, though it may lie there both packed and unpacked."""
    others: dict[str, Source] = {}
    for table in tables(folder):
        if stem(table.name) not in map(stem, used):
            others.setdefault(stem(table.name), table)
    return list(others.values())


def _edits(path: Path, options: Layer) -> Layer:
    """The settings of an earlier file that the user chose, by an option or by hand."""
    if not path.is_file():
        return {}
    earlier = dotted(read_layer(path))
    marks = re.findall(r"\w+", path.read_text(encoding="utf-8-sig").partition(MARKS)[2])
    outdated = {"input", *(["task"] if "metric" in options else [])}
    if options.get("target", earlier.get("target")) != earlier.get("target"):
        outdated |= {"task", "metric", "positive"}
        outdated |= {key for key in earlier if key.startswith("columns.")}
    kept = {k: v for k, v in earlier.items() if _mark(k, v) not in marks and k not in outdated}
    if any(f"folds.{key}" in kept for key in ("kind", "by", *FOLD_DETAILS)):  # they go together
        kept |= {key: value for key, value in earlier.items() if key.startswith("folds.")}
    may_use_joins = any(key.startswith(("features", "columns")) for key in [*kept, *options])
    if may_use_joins and earlier.get("join"):
        kept["join"] = earlier["join"]
    if kept:
        say(f"Keeping from {path}: {', '.join(kept)}. Remove the file to start afresh.")
    return nested(kept)


def _mark(key: str, value: Any) -> str:
    """A checksum of a finding. It no longer matches once the user has edited the setting."""
    value = sorted(value) if key.startswith("columns.") else value
    return f"{zlib.crc32(repr((key, value)).encode()) >> 8:06x}"
