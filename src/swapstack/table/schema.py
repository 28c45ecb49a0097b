"""The schema: what was learnt about the columns, and how it makes a Table of any rows."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, Self

import numpy as np
import pandas as pd
from pydantic import BaseModel

from swapstack.config.load import matches
from swapstack.config.settings import Role
from swapstack.errors import InputError
from swapstack.table import dates, values
from swapstack.table.read import Header, Sheet, require
from swapstack.table.sources import TableError, reading
from swapstack.table.table import Table

Listed = Mapping[Role, Sequence[str]]  # the setting `columns`
LARGEST = float(np.finfo(np.float32).max)
MAX_ORDINAL_LEVELS = 32
MAX_WORDS = 50
CALENDAR = (".month", ".week", ".day")
# Thai, Lao, Burmese, Khmer, Japanese and Chinese have no spaces, so each pair of signs is a word.
UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
LETTER = rf"[^\W{UNSPACED}]"
WORD = rf"(?=([{UNSPACED}]{{2}}|(?<!{LETTER}){LETTER}{{2,}}))"


class Schema(BaseModel):
    """What was learnt about the columns, without labels. It treats all later rows alike."""

    header: Header = {}  # the columns as they came, used or not
    decimal: str = "."
    roles: dict[str, Role] = {}  # of the columns that are used
    recipes: dict[str, list[str]] = {}  # of those that stand for several
    numeric: list[str] = []
    ordinal: list[str] = []  # those of the numeric that have few values
    offsets: dict[str, float] = {}  # subtracted where float32 would merge values
    levels: dict[str, list[str]] = {}  # by categorical column, commonest first
    counts: dict[str, list[int]] = {}  # rows of each level
    cased: list[str] = []  # the categorical columns in which letter case matters

    @classmethod
    def fit(cls, sheets: Sequence[Sheet], roles: Mapping[str, Role], date_format: str = "") -> Self:
        """Learn date formats and levels from all the sheets, for the columns that have a role."""
        train = sheets[0]
        schema = cls(header=train.header, decimal=train.decimal)
        # In order of name, so that the order of a file's columns changes nothing.
        for name in sorted(roles, key=str.casefold):
            if roles[name] != "drop":
                schema.roles[name] = roles[name]
            if roles[name] in ("code", "date", "parts", "text"):
                columns = [sheet.frame[name] for sheet in sheets if name in sheet.frame]
                with reading(train.source):
                    schema.recipes[name] = _fit_recipe(columns, roles[name], date_format)

        for plain in zip(*map(schema._plain_columns, sheets), strict=True):
            name = str(plain[0].name)
            role = schema.roles.get(name) or _derived_role(pd.concat(plain, ignore_index=True))
            is_date_part = schema.roles.get(schema.origin(name)) == "date"
            if is_date_part and name.endswith(CALENDAR) and _often_unseen(plain[0], plain[-1]):
                continue  # it would tell single training days apart, and say nothing of test days
            if role in ("categorical", "code"):
                counts, cased = values.count_levels(plain)
                schema.levels[name], schema.counts[name] = list(counts), list(counts.values())
                if cased:
                    schema.cased.append(name)
            elif role != "drop":
                schema.numeric.append(name)
                if role == "ordinal":
                    schema.ordinal.append(name)
                offset = _offset(plain[0])
                if offset:
                    schema.offsets[name] = offset
        if not schema.names:
            raise InputError("No column is left to learn from: all are constant or dropped.")
        return schema

    @property
    def names(self) -> list[str]:
        return [*self.numeric, *self.levels]

    def origin(self, name: str) -> str:
        """The file's column that a column of the table comes from."""
        return name if name in self.roles else name.rpartition(".")[0]

    def table(self, sheets: Sequence[Sheet]) -> Table:
        """The rows of all the sheets, one after another."""
        ends = np.cumsum([len(sheet.frame) for sheet in sheets])
        numbers = np.empty((ends[-1], len(self.numeric)), np.float32, order="F")
        codes = np.empty((ends[-1], len(self.levels)), np.int32, order="F")
        for sheet, end in zip(sheets, ends, strict=True):
            rows = slice(end - len(sheet.frame), end)
            with reading(sheet.source):
                self._fill(sheet, numbers[rows], codes[rows])
        raw = pd.concat([self._raw_columns(sheet.frame) for sheet in sheets], ignore_index=True)
        return Table(self, numbers, codes, raw)

    def _fill(self, sheet: Sheet, numbers: np.ndarray, codes: np.ndarray) -> None:
        place = {name: i for names in (self.numeric, self.levels) for i, name in enumerate(names)}
        for column in self._plain_columns(sheet):
            name = str(column.name)
            if name in self.levels:
                codes[:, place[name]] = values.codes(column, self.levels[name], name in self.cased)
            elif name in place:
                shifted = values.numbers(column) - self.offsets.get(name, 0)
                numbers[:, place[name]] = shifted.clip(-LARGEST, LARGEST)

    def _raw_columns(self, frame: pd.DataFrame) -> pd.DataFrame:
        """The texts and dates themselves, for stages that make more of them."""
        raw = pd.DataFrame(index=pd.RangeIndex(len(frame)))
        for name, role in self.roles.items():
            if role == "date":
                raw[name] = dates.parse(frame[name], self.recipes[name][0])
            elif role == "text":
                index, texts = values.spellings(frame[name])
                raw[name] = np.array([*texts.to_pylist(), ""], object)[index]
        return raw

    def _plain_columns(self, sheet: Sheet) -> Iterator[pd.Series]:
        """Columns of numbers or levels: the sheet's own, and those derived from the others."""
        cure = "Restore it, or list it in columns.drop and train again."
        for name, role in self.roles.items():
            with reading(sheet.source):
                column = require(sheet.frame, name, cure)
                plain = (
                    _derive(column, role, self.recipes[name]) if name in self.recipes else [column]
                )
            yield from plain


def listed_role(name: str, listed: Listed) -> Role | None:
    """A role that names the column outranks one that matches it with `*`; there, `drop` wins.

    >>> listed_role("A_cat", {"categorical": ["*_cat"], "drop": ["a_*"]})
    'drop'
    """
    roles = sorted(listed, key=lambda role: role != "drop")
    for same in (str.__eq__, lambda a, b: a.casefold() == b.casefold(), matches):
        for role in roles:
            if any(same(name, entry) for entry in listed[role]):
                return role
    return None


def number_role(distinct: int, rows: int) -> Role:
    """Numbers with few values, each of which repeats, are ordinal."""
    return "ordinal" if 2 < distinct <= min(MAX_ORDINAL_LEVELS, rows / 5) else "numeric"


def separator(texts: pd.Series) -> str:
    """The mark that cuts nearly every text into the same few pieces, as in B/12/P; or nothing."""
    for mark in "/_-|: ":
        pieces = texts.str.split(mark, regex=False).str.len()
        if 2 <= pieces.median() <= 5 and (pieces == pieces.median()).mean() >= 0.98:
            return mark
    return ""


def _fit_recipe(columns: Sequence[pd.Series], role: Role, date_format: str = "") -> list[str]:
    """What `_derive` needs to treat any rows alike: a date format, separators, or words."""
    if role == "code":
        return []
    if role == "date":
        return [dates.fit_format(columns, date_format)]
    texts = values.sample(_texts(columns[0])[1].sort_values())
    if role == "parts":
        mark = separator(texts)
        if not mark:
            raise TableError(
                f"{values.where(columns[0])} does not split evenly at / _ - | : or a space. "
                "Take it out of columns.parts."
            )
        return [mark] * (int(texts.str.split(mark, regex=False).str.len().median()) - 1)
    with suppress(ValueError):  # no word occurs twice
        words = _vectoriser(min_df=2, max_features=MAX_WORDS).fit(texts)
        return list(words.get_feature_names_out())
    return []


def _derive(column: pd.Series, role: Role, recipe: list[str]) -> list[pd.Series]:
    """The plain columns that stand for this one, named `column.what`."""
    if role == "code":  # both readings: the levels, and the number where there is one
        numbers = values.numbers_and_words(column)[0]
        return [column, pd.Series(numbers, name=f"{column.name}.value")]
    if role == "date":
        when = dates.parse(column, recipe[0])
        made = {what: getattr(when.dt, what) for what in ("month", "day", "hour")}
        made["week"] = (when.dt.day_of_year - 1) // 7 + 1
        frame = pd.DataFrame(made | {"weekday": when.dt.day_of_week, "days": dates.days(when)})
    else:
        index, texts = _texts(column)
        if role == "parts":
            pieces = texts.str.split(recipe[0], n=len(recipe), regex=False)
            made = {str(i + 1): pieces.str.get(i) for i in range(len(recipe) + 1)}
        else:
            made = {"length": texts.str.len(), "words": texts.str.split().str.len()}
            if recipe:
                found = _vectoriser(vocabulary=recipe).transform(texts).toarray()
                made |= dict(zip([f"has_{word}" for word in recipe], found.T, strict=True))
        frame = pd.DataFrame(made).reindex(index).reset_index(drop=True)
    return [piece.rename(f"{column.name}.{what}") for what, piece in frame.items()]


def _derived_role(column: pd.Series) -> Role:
    """The pieces of dates, codes and texts are levels or numbers, and are not cut further."""
    numbers, words = values.numbers_and_words(column)
    too_long = column.dtype.kind != "f" and (np.abs(numbers) >= values.EXACT).any()
    if words.any() or too_long:
        return "categorical"
    if column.nunique(dropna=False) < 2:
        return "drop"
    return number_role(column.nunique(), column.count())


def _often_unseen(train: pd.Series, test: pd.Series) -> bool:
    return bool((test.notna() & ~test.isin(train.unique())).mean() > 0.25)


def _offset(column: pd.Series) -> float:
    """A middle value, if the numbers lie too far from 0 for float32 to tell them apart."""
    if column.dtype == np.float32:
        return 0.0
    numbers = values.numbers_and_words(values.sample(column))[0]
    distinct = np.unique(numbers[np.abs(numbers) < LARGEST])
    if len(distinct) < 2:
        return 0.0
    low, middle, high = np.quantile(distinct, [0.25, 0.5, 0.75], method="lower")
    merges = len(np.unique(distinct.astype(np.float32))) < len(distinct)
    return float(middle) if merges and abs(middle) > 4 * (high - low) else 0.0


def _texts(column: pd.Series) -> tuple[np.ndarray, pd.Series]:
    index, texts = values.levels(column)
    return index, pd.Series(texts, dtype=object)


def _vectoriser(**settings: Any) -> Any:
    from sklearn.feature_extraction.text import CountVectorizer  # slow to import, seldom needed

    return CountVectorizer(token_pattern=WORD, binary=True, dtype=np.int32, **settings)
