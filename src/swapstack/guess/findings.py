"""The settings that the files call for, each with its reason, and their text as TOML."""

import textwrap
from dataclasses import dataclass, field
from typing import Any

import tomlkit

from swapstack.config.load import Layer
from swapstack.progress import say

ROLES = {
    "numeric": "GaussRank for the networks, raw for the trees",
    "ordinal": "numbers with few values: each also gets an embedding",
    "categorical": "embeddings, counts and target statistics",
    "code": "numbers that may be codes: learners get the levels and the value",
    "date": "become a day count, month, week, day, weekday and hour",
    "parts": "compound codes, cut into one column for each piece",
    "text": "becomes a linear model's score of its n-grams, its length, and flags for common words",
    "drop": "not used",
}


@dataclass
class Findings:
    """Settings in the order found, with dotted keys. One that the user chose is never overruled."""

    chosen: dict[str, Any]
    settings: dict[str, Any] = field(default_factory=dict)
    reasons: dict[str, str] = field(default_factory=dict)
    column_notes: dict[str, str] = field(default_factory=dict)
    joins: list[tuple[dict[str, Any], bool, str]] = field(default_factory=list)  # taken, and why

    def note(self, key: str, value: Any, reason: str = "") -> Any:
        self.settings[key] = self.chosen.get(key, value)
        self.reasons[key] = "" if key in self.chosen else reason
        return self.settings[key]

    def line(self, key: str) -> str:
        if key == "join" and self.joins:
            lines = ["join = [  # side tables. To take one that is left out, remove its first #"]
            for join, taken, reason in self.joins:
                entry = f"{{ file = {_value(join['file'])}, on = {_value(join['on'])} }},"
                lines.append(f"    {'' if taken else '# '}{entry}{_comment(reason)}")
            return "\n".join([*lines, "]"])
        return f"{key} = {_value(self.settings[key])}{_comment(self.reasons.get(key))}"

    def tell(self) -> None:
        """Say what a user should know of, where no file is written."""
        for key, reason in self.reasons.items():
            if reason.startswith(("a guess", "as the sample")) or (
                key == "folds.kind" and "folds.by" in self.settings
            ):
                say(self.line(key))
        for name, reason in self.column_notes.items():
            if name in self.settings.get("columns.drop", []):
                say(f"Column {name!r} is left out: {reason}.")

    def text(self) -> str:
        lines = ["# Inferred from the files. Any setting of docs/settings.md may be added."]
        if "slug" not in self.settings:
            lines.append('# slug = "name-in-the-kaggle-url"  # for push and submit')
        lines += [self.line(key) for key in self.settings if not key.startswith("columns.")]
        lines += ["", "[columns]"]
        for key, names in self.settings.items():
            if key.startswith("columns."):
                lines += _role(key.removeprefix("columns."), names, self.column_notes)
        return "\n".join(lines) + "\n"


def dotted(layer: Layer) -> Layer:
    """The layer with dotted keys for the tables that `init` fills."""
    flat = dict(layer)
    for table in ("folds", "columns"):
        if isinstance(flat.get(table), dict):
            flat |= {f"{table}.{key}": value for key, value in flat.pop(table).items()}
    return flat


def nested(flat: Layer) -> Layer:
    layer: Layer = {}
    for key, value in flat.items():
        table, dot, inner = key.partition(".")
        if dot:
            layer.setdefault(table, {})[inner] = value
        else:
            layer[key] = value
    return layer


def _role(role: str, names: list[str], notes: dict[str, str]) -> list[str]:
    # Wrap between names only: a space inside one is hidden from textwrap as a NUL.
    plain = " ".join(f"{_value(name)},".replace(" ", "\0") for name in names if name not in notes)
    rows = textwrap.wrap(plain, 96, break_long_words=False, break_on_hyphens=False)
    rows += [f"{_value(name)},{_comment(notes[name])}" for name in names if name in notes]
    rows = ["    " + row.replace("\0", " ") for row in rows]
    return [f"{role} = [{_comment(ROLES[role])}", *rows, "]"]


def _value(value: Any) -> str:
    array = tomlkit.array()
    array.append(value)  # inside an array, tables too are written on one line
    return array.as_string()[1:-1]


def _comment(text: str | None) -> str:
    return f"  # {' '.join(text.split())}" if text else ""
