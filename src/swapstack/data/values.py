"""What a cell means: a number, a level, or nothing. The work is done once per distinct value."""

from collections.abc import Mapping, Sequence
from unicodedata import normalize

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from swapstack.errors import InputError

# Among numbers these can only mean "missing". Among words they are levels: NA may be a country.
NO_NUMBER = ["", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "?", "-", "--", ".", "\\n"]
GROUPING = {".": "[, '\u00a0\u202f]", ",": "[. '\u00a0\u202f]"}
NUMBER = {
    mark: rf"(?i)^[+\-\x{{2212}}]?((\d+|[1-9]\d{{0,2}}({group}\d{{3}})+)(\{mark}\d*)?|\{mark}\d+)"
    rf"(e[+-]?\d+)?$|^[+-]?inf(inity)?$"
    for mark, group in GROUPING.items()
}


def typed(
    column: pa.ChunkedArray, as_written: bool, missing: Sequence[str], decimal: str
) -> np.ndarray | pd.Categorical:
    """A file's column as floats, in float32 where that is exact, or else as categories."""
    markers = [marker.strip() for marker in missing]
    marker_numbers = parse(pa.array(markers, pa.string()))
    if as_written or not (pa.types.is_floating(column.type) or pa.types.is_integer(column.type)):
        texts, index = _distinct(column)
        absent = _among(texts, [""])
        if as_written:
            return _categories(texts, index, absent)
        values = parse(texts, decimal)
        absent |= _among(texts, markers) | np.isin(values, marker_numbers)
        words = np.isnan(values) & ~absent & ~_among(pc.utf8_lower(texts), NO_NUMBER)
        if words[index].any():
            if decimal == ",":  # so that whoever finds the stray word can still read the rest
                respelt = pa.array(values, from_pandas=True).cast(pa.string())
                texts = pc.coalesce(respelt, texts)
            return _categories(texts, index, absent)
        values = np.where(absent, np.nan, values)[index]
    else:
        values = column.cast(pa.float64(), safe=False).to_numpy()
        values = np.where(np.isin(values, marker_numbers), np.nan, values)
    with np.errstate(over="ignore"):
        compact = values.astype(np.float32)
    return compact if np.array_equal(compact, values, equal_nan=True) else values


def decimal_mark(columns: Mapping[str, pa.ChunkedArray], source: str) -> str:
    """The decimal mark that a file's own numbers show. Only a bare 1,234 leaves it open."""
    votes, unclear = dict.fromkeys(NUMBER, 0), None
    for name, column in columns.items():
        if not pa.types.is_dictionary(column.type):
            continue
        texts, _ = _distinct(column.slice(0, 10_000))
        point, comma = (_matches(texts, pattern) for pattern in NUMBER.values())
        if (point | comma).sum() * 2 >= len(texts):
            votes["."] += (point & ~comma).sum()
            votes[","] += (comma & ~point).sum()
            if (either := point & comma & _matches(texts, ",")).any():
                unclear = f"{texts[either.argmax()].as_py()!r} in column {name!r}"
    if unclear and not any(votes.values()):
        raise InputError(
            f"{source}: the comma of {unclear} may mark decimals or thousands. "
            'Set decimal = "," or decimal = "." to say which is the decimal mark.'
        )
    return "," if votes[","] > votes["."] else "."


def parse(texts: pa.Array, decimal: str = ".") -> np.ndarray:
    """Each text as a float64, and NaN where it is no number.

    >>> parse(pa.array(["1.234,5", "-2", "x"]), ",").tolist()
    [1234.5, -2.0, nan]
    """
    texts = pc.if_else(_matches(texts, NUMBER[decimal]), texts, None)
    if _matches(texts, r"[^\d.+\-e]").any() or decimal == ",":
        texts = pc.replace_substring_regex(texts, GROUPING[decimal], "")
        texts = pc.replace_substring(pc.replace_substring(texts, ",", "."), "\u2212", "-")
    return texts.cast(pa.float64()).to_numpy(zero_copy_only=False, writable=True)


def spellings(column: pd.Series) -> tuple[np.ndarray, pa.Array]:
    """For each row the index of its text, or -1 if it is missing; and the distinct texts."""
    index, distinct = pd.factorize(column)
    return index, pa.array([str(value) for value in distinct.tolist()], pa.string())


def numbers_and_words(column: pd.Series, decimal: str = ".") -> tuple[np.ndarray, np.ndarray]:
    """A column as float64, and which of its rows hold a word in place of a number."""
    if pd.api.types.is_numeric_dtype(column):
        return column.to_numpy(np.float64, na_value=np.nan), np.zeros(len(column), bool)
    index, texts = spellings(column)
    values = parse(texts, decimal)
    lower = pc.utf8_lower(texts)
    values[_among(lower, ["true"])], values[_among(lower, ["false"])] = 1, 0
    words = np.isnan(values) & ~_among(lower, NO_NUMBER)
    return np.append(values, np.nan)[index], np.append(words, False)[index]


def numbers(column: pd.Series, decimal: str = ".") -> np.ndarray:
    """A column as float64. A word in it is an error."""
    values, words = numbers_and_words(column, decimal)
    if words.any():
        row = int(words.argmax())
        raise InputError(
            f"{where(column)} holds numbers, but row {row + 1} has {column.iloc[row]!r}. Correct "
            "it, add it to the setting `missing`, or list the column in `columns.categorical`."
        )
    return values


def levels(column: pd.Series) -> tuple[np.ndarray, list[str]]:
    """For each row the index of its level, or -1; and the levels, where one may stand twice.

    A level has one spelling, whatever the column's type in this file:

    >>> levels(pd.Series(["1.0", "TRUE", None]))[1] == levels(pd.Series([1, "true"]))[1]
    True
    """
    index, texts = spellings(column)
    values = parse(texts).tolist()
    return index, [_level(*pair) for pair in zip(texts.to_pylist(), values, strict=True)]


def where(column: pd.Series) -> str:
    """The start of a message about a column."""
    source = column.attrs.get("source")
    return f"Column {column.name!r}" + (f" of {source}" if source else "")


def _level(text: str, value: float) -> str:
    if abs(value) < 2**53:  # beyond that, two codes could round to one float
        return str(int(value)) if value.is_integer() else repr(value)
    return text.capitalize() if text.lower() in ("true", "false") else normalize("NFC", text)


def _distinct(column: pa.ChunkedArray) -> tuple[pa.Array, np.ndarray]:
    """The distinct texts, trimmed, and for each row the index of its own."""
    if column.type != pa.dictionary(pa.int32(), pa.string()) or column.null_count:
        column = column.cast(pa.string()).fill_null("").dictionary_encode()
    whole = column.combine_chunks()
    texts = pc.utf8_trim_whitespace(whole.dictionary)
    if pc.any(pc.starts_with(whole.dictionary, ' "')).as_py():  # quotes after ", " stay in place
        texts = pc.replace_substring_regex(texts, '^"(.*)"$', r"\1")
    return texts, whole.indices.to_numpy()


def _categories(texts: pa.Array, index: np.ndarray, absent: np.ndarray) -> pd.Categorical:
    unique = pc.if_else(absent, None, texts).dictionary_encode()  # trimming may have made twins
    codes = unique.indices.fill_null(-1).to_numpy()[index]
    return pd.Categorical.from_codes(codes, unique.dictionary.to_pandas(), validate=False)


def _among(texts: pa.Array, choices: Sequence[str]) -> np.ndarray:
    return np.array(pc.is_in(texts, pa.array(choices, pa.string())), bool)


def _matches(texts: pa.Array, pattern: str) -> np.ndarray:
    return np.array(pc.match_substring_regex(texts, pattern).fill_null(False), bool)
