"""What a cell means: a number, a level, or nothing. The same in any file and any spelling."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from swapstack.table.sources import TableError

# Among numbers these can only mean "missing". Among words they are levels: NA may be a country.
NO_NUMBER = ["", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "?", "-", "--", ".", "\\n"]
GROUPING = {".": "[, '\u00a0\u202f]", ",": "[. '\u00a0\u202f]"}
NUMBER = {
    mark: rf"(?i)^[+\-\x{{2212}}]?((\d+|[1-9]\d{{0,2}}({group}\d{{3}})+)(\{mark}\d*)?|\{mark}\d+)"
    rf"(e[+-]?\d+)?$|^[+-]?inf(inity)?$"
    for mark, group in GROUPING.items()
}
EXACT = 2**53  # float64 holds every whole number below this
TEXT = pa.dictionary(pa.int32(), pa.string())


def typed(
    column: pa.ChunkedArray,
    missing: Sequence[str] = (),
    decimal: str = ".",
    as_words: bool | None = None,
) -> np.ndarray | pd.Categorical:
    """A column as floats, in float32 where that is exact, or else as categories.

    `as_words` says how other rows of the column were read. That settles what NA and 007 mean.
    """
    markers = [marker.strip() for marker in missing]
    marker_numbers = parse(pa.array(markers, pa.string()))
    plain = None if as_words and column.type == pa.string() else _plain_numbers(column, decimal)
    if plain is not None:
        return _compact(np.where(np.isin(plain, marker_numbers), np.nan, plain))

    texts, index = _distinct(column)
    values = parse(texts, decimal)
    no_number = among(pc.utf8_lower(texts), NO_NUMBER)
    absent = among(texts, ["", *markers]) | np.isin(values, marker_numbers)
    if as_words is False:
        absent |= no_number
    if pa.types.is_dictionary(column.type) and pa.types.is_integer(column.type.value_type):
        return _categories(texts, index, absent)  # the frame says that these numbers are levels
    words = np.isnan(values) & ~absent & ~no_number
    huge = np.abs(values) >= EXACT
    if huge.any():  # long codes stay text, to keep every digit
        words |= huge & _matches(texts, r"^-?\d+$")
    if not (as_words or (words.any() and words[index].any())):
        return _compact(np.where(absent, np.nan, values))[index]
    if decimal == ",":  # later steps read the numbers among the words, and expect a point
        respelt = pa.array(values, mask=words | np.isnan(values)).cast(pa.string())
        texts = pc.coalesce(respelt, texts)
    return _categories(texts, index, absent)


def as_written(column: pa.ChunkedArray) -> pd.Series | pd.Categorical:
    texts, index = _distinct(column)
    absent = among(texts, [""])
    if len(texts) == len(index) and not absent.any():  # ids are far larger as categories
        return texts.take(index).to_pandas()
    return _categories(texts, index, absent)


def decimal_mark(columns: Mapping[str, pa.ChunkedArray]) -> str:
    """The decimal mark that a file's numbers show, if any."""
    points = commas = 0
    for _, _, point, comma in _written_numbers(columns):
        points += (point & ~comma).sum()
        commas += (comma & ~point).sum()
    if not (points or commas):
        return ""
    return "," if commas > points else "."


def refuse_bare_commas(columns: Mapping[str, pa.ChunkedArray]) -> None:
    """Without a known decimal mark, 1,234 has two meanings."""
    for name, texts, point, comma in _written_numbers(columns):
        unclear = point & comma & _matches(texts, ",")
        if unclear.any():
            raise TableError(
                f"In the table, the comma of {texts[unclear.argmax()].as_py()!r} in column "
                f"{name!r} may mark decimals or thousands. "
                'Set decimal = "," or decimal = "." to say which is the decimal mark.'
            )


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


def level_numbers(column: pd.Series) -> np.ndarray:
    """A number for each row's level, in any letter case; -1 for a missing cell."""
    index, names = levels(column)
    folded = np.array([name.casefold() for name in names], object)
    return np.append(pd.factorize(folded)[0], -1)[index]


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
        raise TableError(f"{where(column)} {message.format(row=row + 1, cell=column.iloc[row])}")


def where(column: pd.Series) -> str:
    """The start of a TableError's message about a column."""
    return f"Column {column.name!r} of the table"


def among(texts: pa.Array, choices: Sequence[str]) -> np.ndarray:
    return np.array(pc.is_in(texts, pa.array(choices, pa.string())), bool)


def _plain_numbers(column: pa.ChunkedArray, decimal: str) -> np.ndarray | None:
    """The column as float64, if Arrow can convert it without help and without losing a digit."""
    if pa.types.is_floating(column.type):
        return column.cast(pa.float64()).to_numpy()
    if pa.types.is_integer(column.type) or (column.type == pa.string() and decimal == "."):
        with suppress(pa.ArrowInvalid):
            column[:100].cast(pa.float64())  # fails early on a column of words
            values = column.cast(pa.float64()).to_numpy()
            return None if (np.abs(values) >= EXACT).any() else values
    return None


def _written_numbers(
    columns: Mapping[str, pa.ChunkedArray],
) -> Iterator[tuple[str, pa.Array, np.ndarray, np.ndarray]]:
    """Each column of numbers as text: some texts, and which suit a decimal point and a comma."""
    for name, column in columns.items():
        if getattr(column.type, "value_type", column.type) == pa.string():
            texts = _distinct(column[:10_000])[0][:10_000]
            point, comma = _matches(texts, NUMBER["."]), _matches(texts, NUMBER[","])
            if (point | comma).sum() * 2 >= len(texts):
                yield name, texts, point, comma


def _compact(values: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):
        compact = values.astype(np.float32)
    return compact if np.array_equal(compact, values, equal_nan=True) else values


def _distinct(column: pa.ChunkedArray) -> tuple[pa.Array, np.ndarray]:
    """The distinct texts, trimmed, and for each row the index of its own."""
    if column.type != TEXT or column.null_count:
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


def _matches(texts: pa.Array, pattern: str) -> np.ndarray:
    return np.array(pc.match_substring_regex(texts, pattern).fill_null(False), bool)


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
