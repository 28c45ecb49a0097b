"""Write a short, commented competition file from what the files show."""

import textwrap
from pathlib import Path
from typing import Any

import tomlkit

from swapstack import files
from swapstack.config.load import anchored, assignments, flatten, validate
from swapstack.config.settings import METRICS
from swapstack.data.infer import Findings, infer
from swapstack.errors import InputError

ROLES = {
    "numeric": "GaussRank for the networks, raw for the trees",
    "ordinal": "numbers with few values: each also gets an embedding",
    "categorical": "embeddings, counts and target statistics",
    "date": "become a day count, month, day, weekday and hour",
    "parts": "compound codes, cut into one column for each part",
    "text": "becomes its length, its word count and flags for the commonest words",
    "drop": "not used",
}


def init(
    folder: Path,
    target: str | None = None,
    metric: str | None = None,
    competition: Path | None = None,
    settings: list[str] | None = None,
) -> None:
    """Write `competition`, which is `folder/competition.toml` by default, and print it."""
    layer = anchored(assignments(settings or []), Path.cwd())
    layer |= {key: value for key, value in (("target", target), ("metric", metric)) if value}
    suits = [task for task, metrics in METRICS.items() if layer.get("metric") in metrics]
    task = layer.get("task") or next(iter(suits), "binary")
    if task not in METRICS:
        raise InputError(f"There is no task {task!r}. Choose from: {', '.join(METRICS)}.")
    config = validate({"task": task, "metric": METRICS[task][0]} | layer)

    beside = folder if folder.is_dir() else folder.parent
    path = competition or beside / "competition.toml"
    found = infer(folder, flatten(layer), config)
    place = "." if path.parent.resolve() == folder.resolve() else str(folder.resolve())
    first = {"input": place} | dict.fromkeys(("train", "test", "sample_submission", "id"))
    found.settings = first | found.given | found.settings
    text = _text(found)
    validate(tomlkit.parse(text).unwrap())
    files.write_keeping(path, text.encode())
    print(f"{text}\nWrote {path}. Check the guesses, then run `swapstack run`.")


def _text(found: Findings) -> str:
    lines = ["# Inferred from the files. Any setting of docs/settings.md may be added."]
    if "slug" not in found.settings:
        lines.append('# slug = "name-in-the-kaggle-url"  # for push and submit')
    columns = ["", "[columns]"]
    for key, value in found.settings.items():
        section, _, role = key.partition(".")
        if section == "columns":
            columns += _role(role, value, found.column_notes)
        else:
            lines.append(f"{key} = {_value(value)}{_comment(found.reasons.get(key))}")
    return "\n".join(lines + columns) + "\n"


def _role(role: str, names: list[str], notes: dict[str, str]) -> list[str]:
    # Wrap between names only: a space inside one is hidden from textwrap as a NUL.
    plain = " ".join(f"{_value(name)},".replace(" ", "\0") for name in names if name not in notes)
    rows = textwrap.wrap(plain, 96, break_long_words=False, break_on_hyphens=False)
    rows += [f"{_value(name)},{_comment(notes[name])}" for name in names if name in notes]
    return [
        f"{role} = [{_comment(ROLES[role])}",
        *(f"    {r}".replace("\0", " ") for r in rows),
        "]",
    ]


def _value(value: Any) -> str:
    array = tomlkit.array()
    array.append(value)  # inside an array, tables too are written on one line
    return array.as_string()[1:-1]


def _comment(text: str | None) -> str:
    return f"  # {text}" if text else ""
