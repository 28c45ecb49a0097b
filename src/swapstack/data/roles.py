"""Each column's role: as the competition file lists it, or else as its values suggest."""

import re
from collections.abc import Iterable, Mapping, Sequence
from fnmatch import fnmatchcase

import numpy as np
import pandas as pd

from swapstack.config.settings import Role
from swapstack.data import derive, values
from swapstack.errors import InputError, suggest

MAX_ORDINAL_LEVELS = 32
CODE_WORDS = {"id", "cat", "code", "type", "class", "category", "zip", "zipcode", "nbr", "key"}


def listed_role(name: str, listed: Mapping[Role, Sequence[str]]) -> Role | None:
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


def check_listed(names: Iterable[str], listed: Mapping[Role, Sequence[str]], source: str) -> None:
    """Refuse a listed column that the table lacks, or one with two roles."""
    names, seen = list(names), dict[str, Role]()
    present = {name.casefold() for name in names}
    for role, entries in listed.items():
        for entry in entries:
            if seen.setdefault(entry, role) != role:
                raise InputError(f"{entry!r} is in columns.{seen[entry]} and columns.{role}.")
            if "*" not in entry and entry.casefold() not in present:
                raise InputError(
                    f"{source} has no column {entry!r}.{suggest(entry, names)} "
                    f"Restore it, or take it out of columns.{role}."
                )


def infer_role(column: pd.Series) -> tuple[Role, str]:
    """A role, and the reason where it is not plain to see."""
    present = column.dropna()
    distinct = present.nunique()
    if distinct + (0 < len(present) < len(column)) < 2:
        return "drop", "constant"
    if pd.api.types.is_datetime64_any_dtype(column):
        return "date", ""

    numbers, words = values.numbers_and_words(column)
    if not words.any():
        return _numeric_role(str(column.name), numbers[np.isfinite(numbers)])
    if words.sum() < np.isfinite(numbers).sum() and column[words].nunique() <= 5:
        # "3+" among a few counts is a level. A rare word, or one among many numbers, is a stray.
        rarest = column[words].astype(object).value_counts().min()
        if distinct > 12 or rarest < max(3, len(present) / 100):
            values.numbers(column)
        return "categorical", "numbers and words"
    return _text_role(present, distinct)


def _numeric_role(name: str, numbers: np.ndarray) -> tuple[Role, str]:
    distinct = np.unique(numbers)
    if len(distinct) <= 2:
        return "numeric", ""
    whole = (distinct % 1 == 0).all()
    if whole and len(distinct) == len(numbers) > 50:
        counter = distinct[-1] - distinct[0] < 2 * len(distinct)
        if counter or named_like_code(name):
            return "drop", "unique to each row"
    if whole and named_like_code(name):
        return "categorical", "whole numbers named like a code"
    repeats = len(distinct) <= min(MAX_ORDINAL_LEVELS, len(numbers) / 5)
    return ("ordinal" if repeats else "numeric"), ""


def _text_role(present: pd.Series, distinct: int) -> tuple[Role, str]:
    texts = pd.Series(present.unique()[:2000], dtype=object).astype(str)
    if derive.looks_like_dates(texts):
        return "date", ""
    if texts.str.fullmatch(r"\(?-?[$€£¥]? ?-?\d[\d.,]* ?[$€£¥%-]?\)?").all() and distinct > 12:
        example = present[values.numbers_and_words(present)[1]].iloc[0]
        raise InputError(
            f"{values.where(present)} holds numbers with a unit or in mixed forms, such as "
            f"{example!r}. Save them as plain numbers, or list the column in "
            "`columns.categorical`."
        )
    if distinct > max(100, len(present) / 20):
        if derive.separator(texts):
            return "parts", ""
        if texts.str.split().str.len().mean() >= 3:
            return "text", ""
    if distinct > max(50, 0.98 * len(present)):
        return "drop", "unique to each row"
    return "categorical", ""


def named_like_code(name: str) -> bool:
    """
    >>> [named_like_code(name) for name in ("MSSubClass", "store_id", "StoreID", "paid")]
    [True, True, True, False]
    """
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)
    return bool(words) and words[-1].lower() in CODE_WORDS


def matches(name: str, pattern: str) -> bool:
    # Only * is special: brackets and question marks turn up in real names.
    return fnmatchcase(name.casefold(), re.sub(r"([\[?])", r"[\1]", pattern.casefold()))
