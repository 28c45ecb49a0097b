"""Work out a competition from its files. Each finding comes with the reason for it."""

from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, get_args

import numpy as np
import pandas as pd

from swapstack.config.settings import METRICS, Config, Role
from swapstack.data import values
from swapstack.data.derive import fit_recipe, moments
from swapstack.data.read import read, require
from swapstack.data.roles import infer_role, listed_role, named_like_code
from swapstack.data.sample import class_columns, id_column
from swapstack.data.sources import Source, locate, size, stem, tables
from swapstack.errors import InputError

SENTINELS = (-1, -9, -99, -999, -9999, -99999)
MAX_WHOLE_NUMBER_CLASSES = 20


@dataclass
class Findings:
    """Settings in the order found. One that the user gave is never overruled."""

    given: dict[str, Any]
    settings: dict[str, Any] = field(default_factory=dict)
    reasons: dict[str, str] = field(default_factory=dict)
    column_notes: dict[str, str] = field(default_factory=dict)

    def note(self, key: str, value: Any, reason: str = "") -> Any:
        self.settings[key] = self.given.get(key, value)
        self.reasons[key] = "" if key in self.given else reason
        return self.settings[key]


def infer(folder: Path, given: dict[str, Any], config: Config) -> Findings:
    """`given` holds the user's settings, flat, and `config` the same over the defaults."""
    found = Findings(given)
    train_file, test_file, sample_file = _files(found, folder)
    load = partial(read, missing=config.missing, decimal=config.decimal)
    train = load(train_file, names=[given.get("id", ""), given.get("target", "")])
    test = load(test_file, names=list(train)) if test_file else pd.DataFrame()
    sample = read(sample_file, names=list(train), all_text=True) if sample_file else pd.DataFrame()

    target = _target(found, train, test, sample)
    name = _id(found, train.drop(columns=target), test, sample)
    markers = _markers(train.drop(columns=[target, name], errors="ignore"))
    # Read again, as the run will: what is left of a column may have another role.
    train = load(train_file, text=[target, name], missing=given.get("missing", markers))
    _task(found, train[target], sample.drop(columns=id_column(sample, name), errors="ignore"))
    found.note("missing", markers, "besides empty cells, and NA among numbers")

    train = train.drop(columns=[target, name], errors="ignore")
    roles = _roles(found, train, test, config)
    _folds(found, train, test, roles, config)
    for role in get_args(Role):
        if names := [name for name in roles if roles[name] == role]:
            found.settings[f"columns.{role}"] = names
    return found


def _files(found: Findings, folder: Path) -> tuple[Source, Source | None, Source | None]:
    if not (present := tables(folder)):
        raise InputError(f"There is no CSV, Parquet, gzip or zip table in {folder}.")
    chosen = {}
    for key, word in (("sample_submission", "submission"), ("test", "test"), ("train", "train")):
        alike = [table for table in present if word in stem(table.name)]
        alike = [table for table in alike if stem(table.name) == stem(key)] or alike
        if len({stem(table.name) for table in alike}) > 1 and key not in found.given:
            names = ", ".join(table.name for table in alike)
            raise InputError(f"Which of {names} is it? Say so with --set {key}=FILE.")
        present = [table for table in present if table not in alike]
        if key == "train" and not alike and present:
            name = found.note(key, max(present, key=size).name, "a guess, the largest table")
        else:
            name = found.note(key, alike[0].name if alike else "", "" if alike else "none found")
        chosen[key] = locate(folder, name) if name else None
        if name and not chosen[key]:
            raise InputError(f"There is no {name} in {folder}.")
    if not chosen["sample_submission"]:  # the default may be absent, and counts if it comes later
        found.note("sample_submission", Config().sample_submission, "none found, and none needed")
    if not chosen["train"]:
        raise InputError(f"{folder} has no training file. Name it with --set train=FILE.")
    return chosen["train"], chosen["test"], chosen["sample_submission"]


def _target(found: Findings, train: pd.DataFrame, test: pd.DataFrame, sample: pd.DataFrame) -> str:
    absent = [name for name in train if name not in test] if len(test) else []
    submitted = [
        name for name in absent or train if name in sample and name != id_column(sample, "")
    ]
    named = [
        name for name in absent or train if name.casefold() in ("target", "label", "class", "y")
    ]
    clues = {
        "not in the test file": absent,
        "in the sample submission": submitted,
        "by its name": named,
    }
    if not absent:
        clues["a guess, the last column: --target settles it"] = list(train)[-1:]
    for reason, names in clues.items():
        if len(names) == 1 or "target" in found.given:
            name = found.note("target", "".join(names), reason)
            return str(require(train, name, "Correct --target.").name)
    raise InputError(f"The test file lacks {', '.join(absent)}. Name the target with --target.")


def _id(found: Findings, train: pd.DataFrame, test: pd.DataFrame, sample: pd.DataFrame) -> str:
    shared = [name for name in train if name in test or not len(test)]
    unique = [name for name in shared if train[name].is_unique and not train[name].hasnans]
    # A column that is plainly the id is taken even if it repeats, so that the run reports that.
    names = [name for name in shared if name in sample or name.casefold() == "id"]
    names += [name for name in unique if named_like_code(name)]
    names += [name for name in unique if name == shared[0] and infer_role(train[name])[0] == "drop"]
    return found.note("id", names[0] if names else "", "" if names else "none: rows are numbered")


def _task(found: Findings, target: pd.Series, answers: pd.DataFrame) -> None:
    """`answers` is the sample submission without its ids."""
    classes = sorted(set(values.levels(target)[1]))
    numbers, words = values.numbers_and_words(target, target.attrs["decimal"])
    shown = set(values.levels(answers.iloc[:, 0])[1]) if answers.shape[1] == 1 else set()
    shows_labels = bool(shown) and shown <= set(classes)
    few = len(classes) <= MAX_WHOLE_NUMBER_CLASSES and not np.nansum(numbers % 1)

    metric, reason = found.given.get("metric"), f"{len(classes)} distinct values"
    if metric in METRICS["regression"]:
        task = "regression"
    elif len(classes) <= 2:
        task = "binary"
    elif metric or words.mean() > 0.5 or class_columns(list(answers), classes):
        task = "multiclass"
    elif few and (shows_labels or not shown):
        task, reason = "multiclass", f"a guess, from {reason}: --metric rmse makes it regression"
    else:
        task = "regression"
    task = found.note("task", task, reason)

    # A sample of all 0 or all 1 may stand for probabilities too.
    labels = shows_labels and (task == "multiclass" or shown not in ({"0"}, {"1"}))
    labels = task != "regression" and (labels or (task == "multiclass" and bool(shown)))
    choices = ", ".join(METRICS[task])
    default = "accuracy" if labels else METRICS[task][0]
    metric = found.note("metric", default, f"a guess: --metric settles it ({choices})")
    if task != "regression":
        labels = metric == "accuracy" or (labels and task == "multiclass")
        found.note("submit", "auto", f"{'labels' if labels else 'probabilities'}, for this metric")


def _markers(train: pd.DataFrame) -> list[str]:
    """A question mark; or -1, -999 and the like, if no column has them among other negatives."""
    markers, real = set[str](), set[str]()
    for _, column in train.items():
        if column.dtype == "category":
            markers |= {"?"} & set(column.cat.categories)
            continue
        negative = set(column[column < 0].unique().tolist())
        alone = len(negative) == 1 and column.nunique() > 2
        (markers if alone else real).update(
            str(n) for n in SENTINELS if n in negative and (alone or len(negative) > 1)
        )
    return sorted(markers - real)


def _roles(
    found: Findings, train: pd.DataFrame, test: pd.DataFrame, config: Config
) -> dict[str, Role]:
    roles = {}
    for name, column in train.items():
        if listed := listed_role(name, config.columns):
            roles[name], note = listed, ""
        elif len(test) and name not in test:
            roles[name], note = "drop", "not in the test file"
        else:
            roles[name], note = infer_role(column)
        if note:
            found.column_notes[name] = note
        if roles[name] == "date":
            fit_recipe(column, "date", config.date_format)  # asks now if the order is unclear
    return roles


def _folds(
    found: Findings, train: pd.DataFrame, test: pd.DataFrame, roles: dict[str, Role], config: Config
) -> None:
    """Validation should differ from training as the test rows do: by time, by group, or not."""
    kind, by, reason = "stratified", "", "or plain, group, time"
    for name, role in roles.items():
        column = train[name]
        if column.hasnans or "folds.kind" in found.given:
            continue
        if role == "date" and len(test):
            past, future = (moments(frame[name], config.date_format) for frame in (train, test))
            if np.nanmin(future) >= np.nanmax(past) and column.nunique() > 20:
                kind, by, reason = "time", name, "the test rows come after the training rows"
                break
        many = (
            max(50, len(column) / (1000 if len(test) else 5))
            < column.nunique()
            < 0.98 * len(column)
        )
        entity = role == "categorical" and named_like_code(name) and many and not by
        if entity and (not len(test) or test[name].isin(column.unique()).mean() < 0.05):
            kind, by, reason = "group", name, f"a guess: rows share a {name}, and new rows will not"
    if kind == "group":
        roles[by], found.column_notes[by] = "drop", "it makes the folds"
    found.note("folds.kind", kind, reason)
    if by or "folds.by" in found.given:
        found.note("folds.by", by)
