"""Cells as format 1 parsed them."""

import re
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd

from swapstack.errors import InputError
from swapstack.migrations.format1.models import Json, matches

NO_NUMBER = {"", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "?", "-", "--", ".", "\\n"}
GROUPING = {".": "[, '\u00a0\u202f]", ",": "[. '\u00a0\u202f]"}
NUMBER = {
    mark: re.compile(
        rf"(?ai)[-+\u2212]?((\d+|[1-9]\d{{0,2}}({group}\d{{3}})+)(\{mark}\d*)?|\{mark}\d+)"
        r"(e[+-]?\d+)?|[+-]?inf(inity)?"
    )
    for mark, group in GROUPING.items()
}


def parse_rows(model: Json, cells: pd.DataFrame) -> tuple[pd.Index, np.ndarray, np.ndarray]:
    """Ids, numbers (NaN if missing) and level codes (-1 if missing, one past the last if new)."""
    config = model["config"]
    schema = model["columns"]
    id_name = config["id"]
    frame = cells.drop(columns=config["target"], errors="ignore")
    if not model["feature_code"]:
        drops = config["columns"].get("drop", [])
        dropped = {name for name in frame if any(matches(name, pattern) for pattern in drops)}
        frame = frame.drop(columns=list(dropped - {id_name, *schema["roles"]}))
    ids = pd.Index(np.arange(len(frame)) + model["form"]["first_row"], name="id").astype(str)
    if id_name:
        ids = pd.Index(_column(frame, id_name), name=id_name).astype(str)
        if frame[id_name].isna().any() or not ids.is_unique:
            raise InputError(f"{_where(frame[id_name])} has an empty or repeated id. Correct it.")
    mark = config["decimal"] or _decimal_mark(frame)
    for name in frame.columns.drop(id_name, errors="ignore"):
        frame[name] = _typed(frame[name], config["missing"], mark)
    if model["feature_code"]:
        frame = _add_features(frame, model["feature_code"], config["features"])

    columns = {}
    for name, role in schema["roles"].items():
        columns[name] = _column(frame, name)
        if name in schema["recipes"]:
            columns |= _derived(columns[name], role, schema["recipes"][name])
    numbers = np.empty((len(ids), len(schema["numeric"])), np.float32)
    for i, name in enumerate(schema["numeric"]):
        numbers[:, i] = _numbers(columns[name]).clip(-3.4028234e38, 3.4028234e38)
    codes = np.empty((len(ids), len(schema["levels"])), np.int32)
    for i, (name, levels) in enumerate(schema["levels"].items()):
        index, found = _levels(columns[name])
        places = pd.Index(levels, dtype=object).get_indexer(found)
        codes[:, i] = np.append(np.where(places < 0, len(levels), places), -1)[index]
    return ids, numbers, codes


def _column(frame: pd.DataFrame, name: str) -> pd.Series:
    if name not in frame:
        raise InputError(f"there is no column {name!r}. Restore it.")
    return frame[name]


def _where(column: pd.Series) -> str:
    return f"column {column.name!r}"


def _number(text: str, mark: str = ".") -> float:
    if not NUMBER[mark].fullmatch(text):
        return np.nan
    return float(re.sub(GROUPING[mark], "", text).replace(",", ".").replace("\u2212", "-"))


def _decimal_mark(frame: pd.DataFrame) -> str:
    point = comma = 0
    unclear = ""
    for _, column in frame.select_dtypes(exclude="number").items():
        texts = column.head(10_000).dropna().unique()
        by_point, by_comma = ({*filter(number.fullmatch, texts)} for number in NUMBER.values())
        if 2 * len(by_point | by_comma) >= len(texts):
            point += len(by_point - by_comma)
            comma += len(by_comma - by_point)
            if any("," in text for text in by_point & by_comma):
                unclear = _where(column)
    if unclear and not (point or comma):
        raise InputError(f'{unclear}: a comma may mark decimals or thousands. Set decimal = ",".')
    return "," if comma > point else "."


def _typed(column: pd.Series, missing: list[str], mark: str) -> pd.Series:
    """Floats if every cell is a number or missing, and else text."""
    markers = [marker.strip() for marker in missing]
    if column.dtype == float:
        return column.mask(column.isin([*map(_number, markers)]))
    index, distinct = pd.factorize(column)
    texts = pd.Series(distinct, dtype=object)
    cells = texts.map(lambda text: _number(text, mark)).astype(float)
    absent = texts.isin(markers) | (cells.isin([*map(_number, markers)]) & cells.notna())
    if (cells.isna() & ~absent & ~texts.str.lower().isin(NO_NUMBER)).any():
        cells = texts.mask(cells.notna() & (mark == ","), cells.astype(str).map(_level))
    return cells.mask(absent).reindex(index).set_axis(column.index).rename(column.name)


def _numbers(column: pd.Series) -> np.ndarray:
    if pd.api.types.is_numeric_dtype(column):
        return column.to_numpy(float, na_value=np.nan)
    index, texts = _levels(column)
    numbers = [{"True": 1, "False": 0}.get(text, _number(text)) for text in texts]
    for text, number in zip(texts, numbers, strict=True):
        if np.isnan(number) and text.lower() not in NO_NUMBER:
            raise InputError(
                f"{_where(column)} holds numbers, but also {text!r}. Correct it, or add it to the "
                "setting `missing`."
            )
    return np.append(numbers, np.nan)[index]


def _levels(column: pd.Series) -> tuple[np.ndarray, pd.Series]:
    """Each row's place among the distinct values, or -1; and each value's one spelling."""
    index, distinct = pd.factorize(column)
    return index, pd.Series([_level(str(value)) for value in distinct.tolist()], dtype=object)


def _level(text: Any) -> str:
    text = str(text)
    value = _number(text)
    if abs(value) < 2**53:
        return str(int(value)) if value.is_integer() else repr(value)
    return text.capitalize() if text.lower() in ("true", "false") else normalize("NFC", text)


def _derived(column: pd.Series, role: str, recipe: list[str]) -> dict[str, pd.Series]:
    index, texts = _levels(column)
    if role == "date":
        when = pd.to_datetime(texts, format=recipe[0], errors="coerce", utc=True)
        unread = texts[when.isna() & ~texts.str.lower().isin(NO_NUMBER)]
        if len(unread):
            raise InputError(
                f"{_where(column)} holds dates like {recipe[0]}, but also {unread.iloc[0]!r}. "
                "Correct it, or add it to the setting `missing`."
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
