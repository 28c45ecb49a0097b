"""Cells of text as numbers or categories. The work is done once for each distinct text."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

# Among numbers these can only mean "missing". Among words they are levels: NA may be a country.
NO_NUMBER = ["", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "?", "-", "--", ".", "\\n"]
GROUPING = {".": "[, '\u00a0\u202f]", ",": "[. '\u00a0\u202f]"}
NUMBER = {
    mark: rf"(?i)^[+\-\x{{2212}}]?((\d+|[1-9]\d{{0,2}}({group}\d{{3}})+)(\{mark}\d*)?|\{mark}\d+)"
    rf"(e[+-]?\d+)?$|^[+-]?inf(inity)?$"
    for mark, group in GROUPING.items()
}
EXACT = 2**53  # float64 holds every whole number below this


def typed(
    column: pa.ChunkedArray, as_written: bool, missing: Sequence[str], decimal: str
) -> np.ndarray | pd.Categorical:
    """A column as floats, in float32 where that is exact, or else as categories."""
    markers = [marker.strip() for marker in missing]
    marker_numbers = parse(pa.array(markers, pa.string()))
    exact = pa.types.is_integer(column.type) and (pc.max(column).as_py() or 0) < EXACT
    if not as_written and (exact or pa.types.is_floating(column.type)):
        values = column.cast(pa.float64(), safe=False).to_numpy()
        return _compact(np.where(np.isin(values, marker_numbers), np.nan, values))

    texts, index = _distinct(column)
    if as_written:
        return _categories(texts, index, among(texts, [""]))
    values = parse(texts, decimal)
    absent = among(texts, ["", *markers]) | np.isin(values, marker_numbers)
    words = np.isnan(values) & ~absent & ~among(pc.utf8_lower(texts), NO_NUMBER)
    if (huge := np.abs(values) >= EXACT).any():  # long codes stay text, to keep every digit
        words |= huge & _matches(texts, r"^-?\d+$")
    if not (words.any() and words[index].any()):
        return _compact(np.where(absent, np.nan, values))[index]
    if decimal == ",":  # later steps read the numbers among the words, and expect a point
        respelt = pa.array(values, mask=words | np.isnan(values)).cast(pa.string())
        texts = pc.coalesce(respelt, texts)
    return _categories(texts, index, absent)


def decimal_mark(columns: Mapping[str, pa.ChunkedArray]) -> tuple[str, str]:
    """The decimal mark that a file's numbers show, if any; and a cell like 1,234 that needs one."""
    votes, unclear = dict.fromkeys(NUMBER, 0), ""
    for name, column in columns.items():
        if not pa.types.is_dictionary(column.type):
            continue
        texts, _ = _distinct(column.slice(0, 10_000))
        texts = texts.slice(0, 10_000)
        point, comma = (_matches(texts, pattern) for pattern in NUMBER.values())
        if (point | comma).sum() * 2 >= len(texts):
            votes["."] += (point & ~comma).sum()
            votes[","] += (comma & ~point).sum()
            if (either := point & comma & _matches(texts, ",")).any():
                unclear = f"{texts[either.argmax()].as_py()!r} in column {name!r}"
    return max(votes, key=votes.__getitem__) if any(votes.values()) else "", unclear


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


def _compact(values: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):
        compact = values.astype(np.float32)
    return compact if np.array_equal(compact, values, equal_nan=True) else values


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


def among(texts: pa.Array, choices: Sequence[str]) -> np.ndarray:
    return np.array(pc.is_in(texts, pa.array(choices, pa.string())), bool)


def _matches(texts: pa.Array, pattern: str) -> np.ndarray:
    return np.array(pc.match_substring_regex(texts, pattern).fill_null(False), bool)
