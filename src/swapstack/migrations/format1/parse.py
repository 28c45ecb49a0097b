"""Rows as format 1 parsed them. Its numbers are today's; its levels, dates and words are not."""

import re
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd
import pyarrow as pa

from swapstack.config.load import matches
from swapstack.errors import InputError
from swapstack.table import values
from swapstack.table.ids import row_ids
from swapstack.table.read import read, require, to_arrow
from swapstack.table.schema import LARGEST
from swapstack.table.sources import TableError

Json = dict[str, Any]


def parse_rows(model: Json, rows: Any, source: str) -> tuple[pd.Index, np.ndarray, np.ndarray]:
    """Ids, numbers (NaN if missing) and level codes (-1 if missing, one past the last if new)."""
    config, schema = model["config"], model["columns"]
    frame = _read(model, rows, source)
    ids = row_ids(frame, config["id"], model["form"]["first_row"])
    if model["feature_code"]:
        frame = _add_features(frame, model["feature_code"], config["features"])

    columns = {}
    for name, role in schema["roles"].items():
        columns[name] = require(frame, name, "Restore it.")
        if name in schema["recipes"]:
            columns |= _derived(columns[name], role, schema["recipes"][name])
    numbers = np.empty((len(ids), len(schema["numeric"])), np.float32)
    for i, name in enumerate(schema["numeric"]):
        numbers[:, i] = values.numbers(columns[name]).clip(-LARGEST, LARGEST)
    codes = np.empty((len(ids), len(schema["levels"])), np.int32)
    for i, (name, levels) in enumerate(schema["levels"].items()):
        index, found = _levels(columns[name])
        places = pd.Index(levels, dtype=object).get_indexer(found)
        codes[:, i] = np.append(np.where(places < 0, len(levels), places), -1)[index]
    return ids, numbers, codes


def _read(model: Json, rows: Any, source: str) -> pd.DataFrame:
    """The id is text. Any other column is float64 if it has no word, and else text."""
    config = model["config"]
    cells = to_arrow(rows, source)
    for i, field in enumerate(cells.schema):
        if pa.types.is_timestamp(field.type) and field.type.tz:  # as text, it keeps its zone
            cells = cells.set_column(i, field.name, cells[i].cast(pa.string()))

    unused = [config["target"]]
    if not model["feature_code"]:
        unused += config["columns"].get("drop", [])
    needed = [name.casefold() for name in (config["id"], *model["columns"]["roles"])]
    kept = [
        i
        for i, name in enumerate(cells.column_names)
        if name.casefold() in needed or not any(matches(name, pattern) for pattern in unused)
    ]
    frame = read(
        cells.select(kept),
        source,
        text=[config["id"]],
        names=model["header"],
        missing=config["missing"],
        decimal=config["decimal"],
    )
    for name, column in frame.items():
        is_text = name == config["id"] or _has_words(column)
        frame[name] = column.astype(object) if is_text else values.numbers(column)
    return frame


def _has_words(column: pd.Series) -> bool:
    """True and False are words here."""
    if column.dtype.kind == "f":
        return False
    return bool(values.words(column).any() or _levels(column)[1].isin(["True", "False"]).any())


def _levels(column: pd.Series) -> tuple[np.ndarray, pd.Series]:
    """Each row's place among the distinct values, or -1; and each value's one spelling."""
    index, texts = values.spellings(column)
    pairs = zip(texts.to_pylist(), values.parse(texts).tolist(), strict=True)
    return index, pd.Series([_level(text, value) for text, value in pairs], dtype=object)


def _level(text: str, value: float) -> str:
    if abs(value) < values.EXACT:
        return str(int(value)) if value.is_integer() else repr(value)
    return text.capitalize() if text.lower() in ("true", "false") else normalize("NFC", text)


def _derived(column: pd.Series, role: str, recipe: list[str]) -> dict[str, pd.Series]:
    index, texts = _levels(column)
    if role == "date":
        when = pd.to_datetime(texts, format=recipe[0], errors="coerce", utc=True)
        unread = texts[when.isna() & ~texts.str.lower().isin(values.NO_NUMBER)]
        if len(unread):
            raise TableError(
                f"{values.where(column)} holds dates like {recipe[0]}, but also "
                f"{unread.iloc[0]!r}. Correct it, or add it to the setting `missing`."
            )
        made = {unit: getattr(when.dt, unit) for unit in ("month", "day", "hour")}
        made["weekday"] = when.dt.day_of_week
        made["days"] = (when - pd.Timestamp("2020-01-01", tz="UTC")) / pd.Timedelta(days=1)
    elif role == "parts":
        pieces = texts.str.split(recipe[0], n=len(recipe), regex=False)
        made = {str(i + 1): pieces.str.get(i) for i in range(len(recipe) + 1)}
    else:
        words = [set(re.findall(r"\b\w\w+\b", text.lower())) for text in texts]
        made = {"length": texts.str.len(), "words": texts.str.split().str.len()}
        made |= {f"has_{word}": [int(word in found) for found in words] for word in recipe}
    return dict(pd.DataFrame(made).reindex(index).add_prefix(f"{column.name}.").items())


def _add_features(frame: pd.DataFrame, code: str, path: str) -> pd.DataFrame:
    namespace: Json = {"__name__": "features", "__file__": path}
    try:
        exec(compile(code, path, "exec"), namespace)
        result = namespace["add_features"](frame.copy())
    except Exception as error:
        raise InputError(f"add_features(frame) in {path} failed: {error!r}") from error
    if not (isinstance(result, pd.DataFrame) and result.index.equals(frame.index)):
        raise InputError(f"add_features in {path} must return a DataFrame of the same rows.")
    return result.rename(columns=str)
