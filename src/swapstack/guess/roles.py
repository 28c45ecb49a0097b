"""Each column's role: as the competition file lists it, or else as its values suggest."""

import re
from collections.abc import Iterable, Mapping
from typing import get_args

import numpy as np
import pandas as pd

from swapstack.config.settings import Role
from swapstack.errors import InputError, suggest
from swapstack.table import dates, values
from swapstack.table.read import NESTED
from swapstack.table.schema import UNSPACED, Listed, listed_role, number_role, separator
from swapstack.table.sources import TableError

CODE_WORDS = {"id", "cat", "code", "type", "class", "category", "zip", "zipcode", "nbr", "key"}
TIME_WORDS = {"time", "timestamp", "date", "year", "month", "week", "day", "hour", "period"}
WITH_UNIT = r"\(?-?[$€£¥]? ?-?\d[\d.,]* ?([^\d\s]{0,8})"


def assign_roles(
    train: pd.DataFrame, test: pd.DataFrame | None, listed: Listed, id_name: str = ""
) -> dict[str, tuple[Role, str]]:
    """The role of each column, and the reason where it is not plain to see."""
    roles: dict[str, tuple[Role, str]] = {}
    for name, column in train.items():
        if name == id_name and not any(name in names for names in listed.values()):
            if dates.looks_like_dates(column):
                roles[name] = "date", "the id, and a date too"
            elif _named_like_time(name) and not values.words(column).any():
                roles[name] = "numeric", "the id, and a time too"
        elif role := listed_role(name, listed):
            roles[name] = role, ""
        elif test is not None and name not in test:
            roles[name] = "drop", "not in the test file"
        else:
            roles[name] = infer_role(column)
    return roles


def by_role(roles: Mapping[str, Role]) -> dict[Role, list[str]]:
    """The names of each role, as the competition file lists them."""
    lists = {role: [name for name in roles if roles[name] == role] for role in get_args(Role)}
    return {role: names for role, names in lists.items() if names}


def made_role(column: pd.Series, listed: Listed, changed: bool) -> tuple[Role, str]:
    """For a column of `add_features`. One that it `changed` keeps its role if that still suits."""
    role, reason = infer_role(column, computed=True)
    own = listed_role(str(column.name), listed)
    if own in ("numeric", "ordinal"):
        suits = not values.words(column).any()
    elif own == "text":
        suits = column.dtype.kind != "f"
    else:
        suits = own in ("categorical", "drop", role)
    if own and (suits or not changed):
        return own, "as listed in [columns]"
    return role, reason


def check_listed(names: Iterable[str], listed: Listed) -> None:
    """Refuse a listed column that the table lacks, or one with two roles."""
    names, seen = list(names), dict[str, Role]()
    present = {name.casefold() for name in names}
    for role, entries in listed.items():
        for entry in entries:
            if seen.setdefault(entry, role) != role:
                raise InputError(f"{entry!r} is in columns.{seen[entry]} and columns.{role}.")
            if "*" not in entry and entry.casefold() not in present:
                raise TableError(
                    f"The table has no column {entry!r}.{suggest(entry, names)} "
                    f"Restore it, or take it out of columns.{role}."
                )


def infer_role(column: pd.Series, computed: bool = False) -> tuple[Role, str]:
    """A role and its reason. A `computed` column is not cut up, nor taken for a code or counter."""
    present = column.dropna()
    distinct = present.nunique()
    if distinct + (0 < len(present) < len(column)) < 2:
        return "drop", f"holds {NESTED}" if NESTED in present[:1].tolist() else "constant"
    if dates.looks_like_dates(present):
        return "date", ""

    numbers, words = values.numbers_and_words(present)
    if not words.any():
        return _number_role(column, numbers[np.isfinite(numbers)], distinct, computed)
    if words.sum() < np.isfinite(numbers).sum() and present[words].nunique() <= 5:
        # "3+" among a few counts is a level. A rare word, or one among many numbers, is a stray.
        counts = present[words].astype(str).value_counts()
        rare = counts[~counts.index.str.contains(r"\d")].min() < max(3, len(present) / 100)
        if not computed and (distinct > 12 or rare):
            values.numbers(column)  # raises, and names the stray word
        return "categorical", "numbers and words"
    return _text_role(present, present[words], distinct, computed)


def named_like_code(name: str) -> bool:
    """
    >>> [named_like_code(name) for name in ("MSSubClass", "store_id", "StoreID", "paid")]
    [True, True, True, False]
    """
    return not CODE_WORDS.isdisjoint(_words(name)[-1:])


def _named_like_time(name: str) -> bool:
    return not TIME_WORDS.isdisjoint(_words(name))


def _words(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)]


def _number_role(
    column: pd.Series, numbers: np.ndarray, distinct: int, computed: bool
) -> tuple[Role, str]:
    name = str(column.name)
    if np.abs(numbers).max(initial=0) >= values.EXACT and column.dtype.kind != "f":
        if distinct < 0.98 * column.count():
            return "categorical", "too many digits for a quantity"
    elif column.dtype == "category" and not np.isin(numbers, (0, 1)).all():
        return "categorical", "by its type"
    elif not computed and distinct > 2 and not (numbers % 1).any():
        if distinct == len(numbers) and _is_counter(name, np.sort(numbers)):
            return "drop", "unique to each row"
        if named_like_code(name) and not _named_like_time(name):
            return "categorical", "whole numbers named like a code"
        if distinct >= 30 and _are_codes(numbers):
            return "categorical", "whole numbers that repeat like codes"
    return number_role(distinct, len(numbers)), ""


def _is_counter(name: str, ordered: np.ndarray) -> bool:
    """Whether distinct whole numbers lie so close that a measurement would have repeated."""
    if _named_like_time(name):  # day numbers have a counter's values, so only the name can tell
        return False
    if named_like_code(name):
        return len(ordered) >= 20
    gaps = np.diff(ordered).astype(np.int64)
    if ordered[0] > 1e8 and np.median(gaps) >= 60:  # Unix time
        return False
    return bool(gaps.mean() / np.gcd.reduce(gaps) <= min(10, len(ordered) / 20))


def _are_codes(numbers: np.ndarray) -> bool:
    """Neighbouring values of a quantity are about equally common, and those of a code are not.

    Round values, prices such as 199 and a 0 for "none" are common in a quantity, and do not count.
    """
    distinct, counts = np.unique(numbers, return_counts=True)
    plain = (distinct % 5 > 0) & (distinct % 5 < 4)
    if distinct[1] < 0 or counts[distinct <= 0].sum() > len(numbers) / 4 or plain.mean() < 0.4:
        return False
    n = counts[plain]
    jumps = np.mean(np.abs(np.diff(n)) > 3 * np.sqrt(n[1:] + n[:-1]))  # beyond chance
    popular = np.sort(n)[-(len(n) // 10 + 1) :].sum() / n.sum()
    if jumps < 0.03 or popular < 1 / 3:
        return False
    likeness = np.corrcoef(np.log(n[1:]), np.log(n[:-1]))[0, 1]
    if np.median(np.diff(distinct)) >= 2 and np.median(distinct) >= 1000:
        return bool(likeness < 0.6)
    # Small or consecutive numbers are seldom codes, and percentages are uneven too.
    return bool(len(distinct) > 120 and jumps > 0.15 and likeness < 0.2)


def _text_role(
    present: pd.Series, words: pd.Series, distinct: int, computed: bool
) -> tuple[Role, str]:
    texts = pd.Series(values.sample(present.unique(), 2000), dtype=object).astype(str)
    units = words.drop_duplicates().head(2000).astype(str).str.extract(f"^{WITH_UNIT}$")[0]
    if distinct > 12 and not computed and units.notna().mean() > 0.9 and units.nunique() <= 3:
        raise TableError(
            f"{values.where(present)} holds numbers with a unit or in mixed forms, such as "
            f"{words.iloc[0]!r}. Save them as plain numbers, or list the column in "
            "`columns.categorical`."
        )
    if distinct > max(100, len(present) / 20):
        # The number in row_17 is a row counter, which would be a feature if the text were cut up.
        stems = texts.str.replace(r"\d+", "", n=1, regex=True)
        counter = distinct == len(present) and stems.nunique() == 1
        if not (computed or counter) and separator(texts):
            return "parts", ""
        unspaced = texts.str.count(f"[{UNSPACED}]").mean() >= 6
        if unspaced or texts.str.split().str.len().mean() >= 3:
            return "text", ""
    if distinct > max(50, 0.98 * len(present)):
        return "drop", "unique to each row"
    return "categorical", ""
