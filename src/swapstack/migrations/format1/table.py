"""Cells as format 1 parsed them. Only the splitting of a file into cells is today's code."""

import re
from pathlib import Path
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from swapstack.errors import InputError
from swapstack.migrations.format1.models import Json, matches
from swapstack.table.read import is_path, read, to_arrow

NO_NUMBER = {"", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "?", "-", "--", ".", "\\n"}
GROUPING = {".": "[, '\u00a0\u202f]", ",": "[. '\u00a0\u202f]"}
NUMBER = {
    mark: re.compile(
        rf"(?ai)[-+\u2212]?((\d+|[1-9]\d{{0,2}}({group}\d{{3}})+)(\{mark}\d*)?|\{mark}\d+)"
        r"(e[+-]?\d+)?|[+-]?inf(inity)?"
    )
    for mark, group in GROUPING.items()
}


def read_rows(model: Json, rows: Any) -> tuple[pd.Index, np.ndarray, np.ndarray]:
    """Ids, numbers (NaN if missing) and level codes (-1 if missing, one past the last if new)."""
    config, schema, id_name = model["config"], model["columns"], model["config"]["id"]
    frame = _cells(rows, model["header"], id_name).drop(columns=config["target"], errors="ignore")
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


def outside_predictions(model: Json, name: str, ids: pd.Index) -> np.ndarray:
    """Predictions made elsewhere for these ids, `(rows, outputs)`, as `log1p` under rmsle."""
    files, target = model["config"]["blend"]["outside"][name], model["target"]
    cure = f"This run blends outside predictions: --set blend.outside.{name}.test=FILE"
    if not Path(files["test"]).is_file():
        raise InputError(f"There is no file {files['test']!r}. {cure}")
    frame = _cells(files["test"], [str(ids.name), "id", "fold"], str(ids.name))
    key = _column(frame, str(ids.name) if ids.name in frame else "id")
    if not key.is_unique or (rows := pd.Index(key).get_indexer(ids)).min() < 0:
        raise InputError(f"{files['test']} lacks or repeats ids of these rows. {cure}")

    classes = target["classes"] if target["task"] == "multiclass" else []
    names = [column for column in frame if column not in (key.name, "fold")]
    if len(names) > max(len(classes), 1):
        names = [column for column in names if column not in ("target", model["config"]["target"])]
    if files["column"]:
        names = [f"{files['column']}:{label}" for label in classes] or [files["column"]]
    elif classes:
        from swapstack.table.submission import class_columns

        order = class_columns(names, classes)
        names = sorted(order, key=order.__getitem__)
    if len(names) != max(len(classes), 1):
        raise InputError(f"Which columns of {files['test']}? Set blend.outside.{name}.column.")
    mark = _decimal_mark(frame)
    found = np.column_stack([_numbers(_typed(_column(frame, n), [], mark))[rows] for n in names])
    probabilities = target["task"] != "regression" and model["config"]["blend"]["method"] != "rank"
    if not np.isfinite(found).all() or (probabilities and (abs(found - 0.5) > 0.5).any()):
        raise InputError(f"{files['test']} must have a prediction in every row of {names}.")
    return np.log1p(found.clip(0)) if target["metric"] == "rmsle" else found


def _cells(rows: Any, names: list[str], id_name: str) -> pd.DataFrame:
    """Text, except where a frame or a Parquet file holds numbers, which have no decimal mark."""
    frame, table = read(rows, names=names, all_text=True).astype(object), pa.table({})
    frame.attrs["source"] = str(rows) if is_path(rows) else "the frame"
    if not is_path(rows):
        table = to_arrow(rows, "the frame")
    elif str(rows).lower().endswith((".parquet", ".pq")):
        table = pyarrow.parquet.read_table(rows)
    typed = {name.casefold(): table[name] for name in table.column_names}
    for name in frame.columns.drop([id_name, "id"], errors="ignore"):
        kind = getattr(column := typed.get(name.casefold()), "type", pa.string())
        if column and (pa.types.is_integer(kind) or pa.types.is_floating(kind)):
            frame[name] = column.cast(pa.float64(), safe=False).to_numpy()
        elif column and pa.types.is_timestamp(kind) and kind.tz:
            frame[name] = pd.Series(column.cast(pa.string()).to_pylist(), dtype=object)
    return frame


def _column(frame: pd.DataFrame, name: str) -> pd.Series:
    if name not in frame:
        raise InputError(f"{frame.attrs['source']} has no column {name!r}. Restore it.")
    return frame[name]


def _where(column: pd.Series) -> str:
    return f"Column {column.name!r} of {column.attrs.get('source', 'the rows')}"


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
            point, comma = point + len(by_point - by_comma), comma + len(by_comma - by_point)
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
    typed = cells.mask(absent).reindex(index).set_axis(column.index).rename(column.name)
    typed.attrs = column.attrs
    return typed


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
    if abs(value := _number(text := str(text))) < 2**53:
        return str(int(value)) if value.is_integer() else repr(value)
    return text.capitalize() if text.lower() in ("true", "false") else normalize("NFC", text)


def _derived(column: pd.Series, role: str, recipe: list[str]) -> dict[str, pd.Series]:
    index, texts = _levels(column)
    if role == "date":
        when = pd.to_datetime(texts, format=recipe[0], errors="coerce", utc=True)
        if len(unread := texts[when.isna() & ~texts.str.lower().isin(NO_NUMBER)]):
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
        source = frame.attrs["source"]
        raise InputError(f"add_features(frame) in {path} failed on {source}: {error!r}") from error
    if not (isinstance(result, pd.DataFrame) and result.index.equals(frame.index)):
        raise InputError(f"add_features in {path} must return a DataFrame of the same rows.")
    result = result.rename(columns=str)
    result.attrs = frame.attrs
    return result
