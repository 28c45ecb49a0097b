"""Python's keywords as settings. An object is named where a name is enough, and else saved."""

import inspect
import tempfile
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.parquet
from sklearn.model_selection import PredefinedSplit, check_cv

from swapstack import files, objects, usercode
from swapstack.config.load import Layer, Options
from swapstack.errors import InputError
from swapstack.kinds import KINDS, NOT_SETTINGS
from swapstack.stages.wrapper import unfitted_copy
from swapstack.table.read import to_arrow

PLACES = ("competition", "output", "submission")


def to_inputs(train: Any, test: Any, keywords: Mapping[str, Any]) -> tuple[Options, dict[str, Any]]:
    """The settings, and the tables that stand in for a competition's files."""
    settings = dict(keywords)
    frames = _frames(train, test, settings)
    return to_options(settings), frames


def to_options(keywords: Mapping[str, Any]) -> Options:
    given = {key: value for key, value in keywords.items() if value is not None}
    places: dict[str, Any] = {key: Path(given.pop(key)) for key in PLACES if key in given}
    assignments = list(given.pop("set", []))  # as the option --set has them
    layer: Layer = {}
    for key, value in _with_names(given, layer).items():
        if key == "metric" and hasattr(value, "_score_func"):
            raise InputError("metric takes the function itself, such as f1_score, and no scorer.")
        if key in ("features", "metric") and callable(value):
            layer[key] = objects.save(value)
        elif key == "folds":
            layer[key] = _folds(value)
        elif _is_estimator(value):
            layer[key] = _table_of(value)
        elif isinstance(value, Mapping) and "kind" in value:
            layer[key] = _table(_with_names(value, layer))
        elif isinstance(value, Mapping):
            layer[key] = _checked(key, _with_names(value, layer))
        else:
            layer[key] = _checked(key, value)
    return Options(**places, set=assignments, keywords=layer)


def _with_names(table: Mapping[str, Any], layer: Layer) -> Layer:
    """An object in `learners` or `stages` is named after its class, and gets a table in `layer`."""
    named = dict(table)
    for key in ("learners", "stages"):
        if not isinstance(table.get(key), list | tuple):
            continue
        named[key] = []
        for entry in table[key]:
            if _is_estimator(entry):
                own = _table_of(entry)
                name = getattr(entry, "__name__", type(entry).__name__).lower()
                while name in table or layer.setdefault(name, own) != own:
                    name += "_"
                entry = name
            named[key].append(entry)
    return named


def _folds(folds: Any) -> Layer:
    """A count, a table of settings, a file, a splitter, its splits, or a fold for each row."""
    if isinstance(folds, int):
        return {"count": folds}
    if isinstance(folds, str | Path):
        return {"file": str(folds)}
    if isinstance(folds, Mapping):
        splitter = folds.get("splitter", "")
        saved = {} if isinstance(splitter, str) else _folds(splitter)
        return dict(_checked("folds", {**folds, **saved}))
    if hasattr(folds, "get_n_splits") or inspect.ismethod(getattr(folds, "split", None)):
        return {"splitter": objects.save(folds)}
    if isinstance(folds, Iterator | list):
        folds = list(folds)
        if folds and all(isinstance(split, tuple) and len(split) == 2 for split in folds):
            return {"splitter": objects.save(check_cv(folds))}
    numbers = np.asarray(folds if hasattr(folds, "shape") else np.array(folds, object).tolist())
    if numbers.ndim != 1 or numbers.dtype.kind not in "iuf" or (numbers % 1 != 0).any():
        raise InputError(
            "folds takes a count, a dict of settings, a file, a scikit-learn splitter, its splits, "
            f"or a whole number for each training row, and not this {type(folds).__name__}."
        )
    return {"splitter": objects.save(PredefinedSplit(numbers))}


def _table(table: Layer) -> Layer:
    """A learner's or a stage's table, whose `kind` or values may be objects."""
    kind = table.pop("kind")
    others = {key: table.pop(key) for key in list(table) if _plain(table[key]) is None}
    if isinstance(kind, str) and (not others or ":" not in kind):
        return dict(_checked(kind, {"kind": kind} | table | others))
    if isinstance(kind, str):
        kind = usercode.load(usercode.located(kind))
    if others and hasattr(kind, "set_params") and not isinstance(kind, type):
        kind = unfitted_copy(kind).set_params(**others)
    elif others:
        kind = partial(kind, **others)
    return _table_of(kind) | _plain(table)


def _table_of(estimator: Any) -> Layer:
    """Its class's name and its parameters, if those build the very same. Or else its file."""
    is_class = isinstance(estimator, type)
    cls = estimator if is_class else type(estimator)
    params: Layer = {}
    if not is_class and hasattr(estimator, "get_params"):
        estimator = unfitted_copy(estimator)
        usual = {key: repr(own.default) for key, own in inspect.signature(cls).parameters.items()}
        own = estimator.get_params(deep=False)
        params = {key: own[key] for key in own if repr(own[key]) != usual.get(key, "None")}

    built_in = {f"swapstack.{place.partition(':')[0]}": kind for kind, place in KINDS.items()}
    if cls.__module__ in built_in:
        if params.keys().isdisjoint({"categorical", *NOT_SETTINGS} - {"params"}):
            passed = params.pop("params", {})
            return dict(
                _checked(cls.__name__, {"kind": built_in[cls.__module__]} | passed | params)
            )
        frame = {"frame": True} if hasattr(cls, "predict") else {}
        return {"kind": objects.save(estimator)} | frame

    plain = _plain(params)
    if plain is not None and cls.__module__ != "__main__":
        reference = f"{cls.__module__}:{cls.__name__}"
        try:
            found = usercode.load(usercode.located(reference))
            rebuilt = found if is_class else found(**plain)
            if objects.fingerprint(rebuilt) == objects.fingerprint(estimator):
                return {"kind": reference} | plain
        except (ValueError, TypeError):  # its name does not lead to it
            pass
    return {"kind": objects.save(estimator)}


def _is_estimator(value: Any) -> bool:
    return any(callable(getattr(value, name, None)) for name in ("fit", "fit_transform"))


def _checked(key: str, value: Any) -> Any:
    plain = _plain(value)
    if plain is None:
        raise InputError(
            f"Settings are stored as TOML, which cannot hold all of {key}={value!r:.200}. "
            "Give numbers, texts, lists and dicts, and leave out what is None."
        )
    return plain


def _plain(value: Any) -> Any:
    """The value as TOML would hold it, or None if it cannot."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        table = {key: _plain(inner) for key, inner in value.items()}
        holds = all(isinstance(key, str) and inner is not None for key, inner in table.items())
        return table if holds else None
    if isinstance(value, list | tuple):
        items = [_plain(inner) for inner in value]
        return None if any(item is None for item in items) else items
    if isinstance(value, Path):
        return str(value)
    return value if isinstance(value, str | int | float) else None


def _frames(train: Any, test: Any, settings: Layer) -> dict[str, Any]:
    """Take the tables out of the settings."""
    if isinstance(settings.get("join"), list | tuple):
        settings["join"] = [_side_table(join, i) for i, join in enumerate(settings["join"], 1)]
    if train is None:
        if test is not None:
            raise InputError("Give the training rows too, or neither.")
        return {}
    if "folds" in settings:
        settings["folds"] = _in_order_of(train, settings["folds"])
    extra = settings.pop("extra", [])
    if not isinstance(extra, list | tuple):
        extra = [extra]
    frames = {
        "train": as_rows(train),
        "test": as_rows(test),
        "sample_submission": as_rows(settings.pop("sample_submission", None)),
        "extra": [as_rows(rows) for rows in extra],
    }
    return {name: rows for name, rows in frames.items() if rows is not None}


def _in_order_of(train: Any, folds: Any) -> Any:
    """A Series of fold numbers with the frame's labels is matched by those."""
    if not isinstance(train, pd.DataFrame):
        return folds
    if isinstance(folds, str) and folds in train:
        raise InputError(f"For folds from a column, pass folds=train.pop({folds!r}).")
    if isinstance(folds, pd.Series) and folds.index.is_unique:
        return folds.loc[train.index] if train.index.isin(folds.index).all() else folds
    return folds


def _side_table(join: Any, number: int) -> Any:
    """A frame as `file` is saved, as other objects are. Its columns become `joinN.COLUMN`."""
    if not (isinstance(join, dict) and hasattr(join.get("file"), "columns")):
        return join
    path = Path(tempfile.mkdtemp(dir=files.scratch()), f"join{number}.parquet")
    pyarrow.parquet.write_table(to_arrow(join["file"], f"the frame of join {number}"), path)
    return join | {"file": str(path)}


def as_rows(rows: Any) -> Any:
    return Path(rows) if isinstance(rows, str) else rows
