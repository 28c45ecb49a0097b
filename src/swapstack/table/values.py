"""What a cell means: a number, a level, or nothing. The same in any file and any spelling."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from swapstack.errors import InputError
from swapstack.table.cells import EXACT, NO_NUMBER, among, parse


def spellings(column: pd.Series) -> tuple[np.ndarray, pa.Array]:
    """For each row the index of its text, or -1 if it is missing; and the distinct texts."""
    index, distinct = pd.factorize(column)
    suffix = ".0" if column.dtype.kind == "f" else ""  # 20240111, not 20240111.0
    return index, pa.array([str(x).removesuffix(suffix) for x in distinct.tolist()], pa.string())


def numbers_and_words(column: pd.Series, decimal: str = ".") -> tuple[np.ndarray, np.ndarray]:
    """A column as float64, and which of its rows hold a word in place of a number."""
    if pd.api.types.is_numeric_dtype(column):
        return column.to_numpy(np.float64, na_value=np.nan), np.zeros(len(column), bool)
    index, texts = spellings(column)
    values = parse(texts, decimal)
    lower = pc.utf8_lower(texts)
    values[among(lower, ["true"])], values[among(lower, ["false"])] = 1, 0
    words = np.isnan(values) & ~among(lower, NO_NUMBER)
    return np.append(values, np.nan)[index], np.append(words, False)[index]


def words(column: pd.Series) -> np.ndarray:
    return numbers_and_words(column)[1]


def numbers(column: pd.Series) -> np.ndarray:
    """A column as float64. A word in it is an error."""
    values, strays = numbers_and_words(column)
    cure = "Correct it, add it to the setting `missing`, or list the column as `categorical`."
    refuse(column, strays, "holds numbers, but row {row} has {cell!r}. " + cure)
    return values


def levels(column: pd.Series) -> tuple[np.ndarray, list[str]]:
    """For each row the index of its level, or -1; and the levels, which may repeat.

    A level has one spelling, whatever the column's type in this file:

    >>> levels(pd.Series(["1.0", "TRUE", None]))[1] == levels(pd.Series([1, "true"]))[1]
    True
    """
    index, texts = spellings(column)
    values = parse(texts).tolist()
    return index, [_level(*pair) for pair in zip(texts.to_pylist(), values, strict=True)]


def count_levels(columns: Sequence[pd.Series]) -> tuple[dict[str, int], bool]:
    """The rows of each level, commonest first, and whether letter case tells the levels apart.

    Where it does not, a level has its commonest spelling.
    """
    counts = Counter[str]()
    for column in columns:
        index, names = levels(column)
        for name, count in zip(names, np.bincount(index + 1)[1:].tolist(), strict=True):
            counts[name] += count
    twins: dict[str, list[str]] = {}
    for name in _commonest_first(counts):
        twins.setdefault(name.casefold(), []).append(name)
    if _case_matters(counts, twins):
        return _commonest_first(counts), True
    merged = {names[0]: sum(counts[name] for name in names) for names in twins.values()}
    return _commonest_first(merged), False


def codes(column: pd.Series, known: Sequence[str], cased: bool) -> np.ndarray:
    """Each row's place in `known`: -1 for a missing cell, and `len(known)` for another level."""
    spell = str if cased else str.casefold
    place = {spell(name): code for code, name in enumerate(known)}
    index, names = levels(column)
    return np.array([*(place.get(spell(name), len(known)) for name in names), -1])[index]


def keys(column: pd.Series) -> np.ndarray:
    """A hash of each cell's meaning, the same in any file. It is 0 for a missing cell."""
    if column.dtype.kind == "f":
        floats = column.to_numpy(np.float64)
        return np.where(np.isnan(floats), np.uint64(0), _hash(floats))
    index, names = levels(column)
    floats = parse(pa.array(names, pa.string()))
    texts = pd.util.hash_array(np.array(names, object), categorize=False)
    hashes = np.where(np.abs(floats) < EXACT, _hash(floats), texts)
    return np.append(hashes, np.uint64(0))[index]


def row_keys(frame: pd.DataFrame, names: Sequence[str]) -> np.ndarray:
    """A hash that rows share if they agree in these columns."""
    joined = np.zeros(len(frame), np.uint64)
    for name in sorted(names):
        joined = joined * np.uint64(1_000_003) + keys(frame[name])
    return joined


def sample(rows: Any, most: int = 20_000) -> Any:
    """At most that many rows of an array or frame, so that a check is cheap at any size."""
    if len(rows) <= most:
        return rows
    chosen = np.sort(np.random.default_rng(0).choice(len(rows), most, replace=False))
    return getattr(rows, "iloc", rows)[chosen]


def refuse(column: pd.Series, bad: np.ndarray | pd.Series, message: str) -> None:
    """Stop at the first bad row, if any. The message may name its `{row}` and `{cell}`."""
    if bad.any():
        row = int(bad.argmax())
        raise InputError(f"{where(column)} {message.format(row=row + 1, cell=column.iloc[row])}")


def where(column: pd.Series) -> str:
    """The start of a message about a column."""
    source = column.attrs.get("source")
    return f"Column {column.name!r}" + (f" of {source}" if source else "")


def _hash(floats: np.ndarray) -> np.ndarray:
    # Adding 0.0 turns -0.0 into 0.0. Setting a bit keeps the number 0 apart from a missing cell.
    return pd.util.hash_array(floats + 0.0) | np.uint64(1)


def _commonest_first(counts: Mapping[str, int]) -> dict[str, int]:
    return dict(sorted(counts.items(), key=lambda item: (-item[1], item[0])))


def _case_matters(counts: Mapping[str, int], twins: Mapping[str, list[str]]) -> bool:
    """Whether levels that differ only in case are codes (aB, Ab) or stray spellings (red, Red)."""
    short = all(len(level) <= 2 for level in counts)
    for usual, *others in twins.values():
        for other in others:
            common = counts[other] >= max(5, counts[usual] / 10)
            if _odd_case(other) or (short and (common or _odd_case(usual))):
                return True
    return False


def _odd_case(text: str) -> bool:
    return text not in (text.lower(), text.upper(), text.title(), text.capitalize())


def _level(text: str, value: float) -> str:
    if abs(value) < EXACT:
        return str(int(value)) if value.is_integer() else repr(value)
    return text.capitalize() if text.lower() in ("true", "false") else normalize("NFKC", text)
