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

Guess = tuple[Role, str]  # a role, and its reason where that is not plain to see
CODE_WORDS = {"id", "cat", "code", "type", "class", "category", "zip", "zipcode", "nbr", "key"}
ROW_WORDS = {"row", "index", "idx", "n", "no", "nr", "num", "number"}
TIME_WORDS = {"time", "timestamp", "date", "year", "month", "week", "day", "hour", "period"}
GROUP_WORDS = {"site", "city", "town", "region", "country", "location", "station", "farm"}
GROUP_WORDS |= {"store", "shop", "branch", "school", "hospital", "centre", "center", "lab", "team"}
GROUP_WORDS |= {"subject", "patient", "user", "customer", "person", "id"}
WITH_UNIT = r"\(?-?[$€£¥]? ?-?\d[\d.,]* ?([^\d\s]{0,8})"


def assign_roles(
    train: pd.DataFrame,
    test: pd.DataFrame | None,
    listed: Listed,
    id_name: str = "",
    y: np.ndarray | None = None,
) -> dict[str, Guess]:
    """The role of each column. `y`, a number for each training row, tells counters and codes."""
    roles: dict[str, Guess] = {}
    for name, column in train.items():
        own = listed_role(name, listed)
        if name == id_name and not any(name in names for names in listed.values()):
            roles |= _id_role(column, y)
        elif own:
            roles[name] = own, ""
        elif test is not None and name not in test:
            roles[name] = "drop", "not in the test file"
        elif y is not None and _only_counts_rows(column, None if test is None else test[name], y):
            roles[name] = "drop", "it only numbers the rows"
        else:
            roles[name] = infer_role(column)
            if roles[name][0] == "numeric" and y is not None and _act_like_codes(column, y):
                roles[name] = "code", "whole numbers between which the target jumps"
    return roles


def made_role(column: pd.Series, listed: Listed, changed: bool) -> Guess:
    """For a column of `add_features`. One that it `changed` keeps its role if that still suits."""
    role, reason = infer_role(column, computed=True)
    own = listed_role(str(column.name), listed)
    if own in ("numeric", "ordinal"):
        suits = not values.words(column).any()
    elif own == "text":
        suits = column.dtype.kind != "f"
    else:
        suits = own in ("categorical", "code", "drop", role)
    if own and (suits or not changed):
        return own, "as listed in [columns]"
    return role, reason


def infer_role(column: pd.Series, computed: bool = False) -> Guess:
    """A column that was `computed` is not cut up, taken for a code, or searched for typos."""
    present = column.dropna()
    distinct = present.nunique()
    if distinct + (0 < len(present) < len(column)) < 2:
        return "drop", f"holds {NESTED}" if NESTED in present[:1].tolist() else "constant"
    if dates.looks_like_dates(present):
        return "date", ""

    numbers, words = values.numbers_and_words(present)
    numbers = numbers[np.isfinite(numbers)]
    if not words.any():
        return _number_role(present, numbers, distinct, computed)

    # Few values that each repeat often are levels, whatever they look like: X among chromosomes,
    # or 116i among cars. Among many values, a word or a unit is a fault in a column of numbers.
    repeats = distinct <= max(12, 2 * np.sqrt(len(present)))
    if words.sum() < len(numbers) and present[words].nunique() <= 5:
        has_digits = present[words].astype(str).str.contains(r"\d").all()  # as "3+" has
        is_rare = words.sum() < max(3, len(present) / 100) and not has_digits
        if not computed and (is_rare or not repeats):
            values.numbers(column)  # raises, and names the stray word
        return "code", "numbers and words"
    if not (computed or repeats):
        _refuse_units(present[words])
    return _text_role(present, distinct, computed)


def by_role(roles: Mapping[str, Role]) -> dict[Role, list[str]]:
    """The names of each role, as the competition file lists them."""
    lists = {role: [name for name in roles if roles[name] == role] for role in get_args(Role)}
    return {role: names for role, names in lists.items() if names}


def check_listed(names: Iterable[str], listed: Listed) -> None:
    """Refuse a listed column that the table lacks, or one with two roles."""
    names = list(names)
    present = {name.casefold() for name in names}
    seen: dict[str, Role] = {}
    for role, entries in listed.items():
        for entry in entries:
            if seen.setdefault(entry, role) != role:
                raise InputError(f"{entry!r} is in columns.{seen[entry]} and columns.{role}.")
            if "*" not in entry and entry.casefold() not in present:
                raise TableError(
                    f"The table has no column {entry!r}.{suggest(entry, names)} "
                    f"Restore it, or take it out of columns.{role}."
                )


def is_counter(column: pd.Series) -> bool:
    """Whether the values are whole numbers that never repeat and, once sorted, rise evenly."""
    if not values.sample(column, 1000).is_unique:
        return False
    numbers = np.sort(values.numbers_and_words(column)[0])
    steps = np.diff(numbers)
    if len(steps) < 10 or (numbers % 1).any() or not steps.all():
        return False
    return bool(np.mean(steps == steps.min()) > 0.9) and not dates.looks_like_dates(column)


def effect(numbers: np.ndarray, y: np.ndarray, least: float = 0.0) -> str:
    """How the target's mean depends on the value: "smooth", "jumpy" as among groups, or not.

    Jumps must be beyond chance, and explain the share `least` of the target's variance.
    """
    filled = np.isfinite(numbers)
    y = y[filled]
    by_value = pd.Series(y).groupby(numbers[filled])
    means, count = by_value.mean().to_numpy(), by_value.ngroups
    if count < 5 or not means.std():
        return ""
    for parts in (100, 20):  # the longer parts even out a weekly pattern
        coarse = np.array([part.mean() for part in np.array_split(means, min(count, parts))])
        jumps = np.mean(np.diff(coarse) ** 2) / 2  # by chance, their variance: von Neumann's test
        if jumps < max(0.3, 1 - 2.5 / np.sqrt(len(coarse))) * coarse.var(ddof=1):
            return "smooth"
    spread = by_value.size() @ (means - y.mean()) ** 2 / (count * y.var())  # 1 by chance
    return "jumpy" if spread - 1 > max(3 * np.sqrt(2 / count), least * len(y) / count) else ""


def named_like_code(name: str) -> bool:
    """
    >>> [named_like_code(name) for name in ("MSSubClass", "store_id", "StoreID", "paid")]
    [True, True, True, False]
    """
    return not CODE_WORDS.isdisjoint(_words(name)[-1:])


def named_like_group(name: str) -> bool:
    return not GROUP_WORDS.isdisjoint(_words(name)[-1:])


def named_like_time(name: str) -> bool:
    return not TIME_WORDS.isdisjoint(word.removesuffix("s") for word in _words(name))


def _named_like_id(name: str) -> bool:
    return named_like_code(name) or not ROW_WORDS.isdisjoint(_words(name))


def _words(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)]


def _id_role(column: pd.Series, y: np.ndarray | None) -> dict[str, Guess]:
    """The id is a feature only if it tells the time."""
    name = str(column.name)
    if dates.looks_like_dates(column):
        return {name: ("date", "the id, and a date too")}
    if named_like_time(name):
        is_clock = not values.words(column).any()
    elif y is not None and not _named_like_id(name) and is_counter(column):
        labels = _in_order(y, column)
        is_clock = _drifts(labels) and not _is_sorted(labels)
    else:
        is_clock = False
    return {name: ("numeric", "the id, and a time too")} if is_clock else {}


def _only_counts_rows(column: pd.Series, test: pd.Series | None, y: np.ndarray) -> bool:
    """A counter may be a clock or a measurement, so it is dropped only if it can tell nothing."""
    name = str(column.name)
    if named_like_time(name) or not is_counter(column):
        return False
    numbers = values.numbers_and_words(column)[0]
    if test is not None:
        new = values.numbers_and_words(test)[0]
        if np.array_equal(new[: len(numbers)], numbers[: len(new)]):
            return True  # each file numbers its own rows
        if np.mean((numbers.min() < new) & (new < numbers.max())) > 0.5:
            return False  # what it tells of the training rows holds for the test rows
    labels = _in_order(y, column)
    return _is_sorted(labels) or (_named_like_id(name) and not _drifts(labels))


def _in_order(y: np.ndarray, column: pd.Series) -> np.ndarray:
    return y[np.argsort(values.numbers_and_words(column)[0])]


def _is_sorted(y: np.ndarray) -> bool:
    """Whether the labels almost never step down, or never up, as in a file sorted by them."""
    by_chance = (np.diff(np.random.default_rng(0).permutation(y)) > 0).sum()
    steps = np.diff(y)
    return bool(min((steps > 0).sum(), (steps < 0).sum()) <= by_chance / 20)


def _drifts(y: np.ndarray) -> bool:
    """Whether the labels' level changes along the rows: a CUSUM test, at 0.1%."""
    return bool(np.abs(np.cumsum(y - y.mean())).max() > 1.95 * y.std() * np.sqrt(len(y)))


def _number_role(present: pd.Series, numbers: np.ndarray, distinct: int, computed: bool) -> Guess:
    """Numbers stay numbers. A hint that they are codes adds the other reading, and no more."""
    name = str(present.name)
    repeats = distinct < 0.98 * len(numbers)
    if present.dtype == "category" and repeats and not np.isin(numbers, (0, 1)).all():
        too_long = np.abs(numbers).max() >= values.EXACT
        return "categorical", "too many digits for a quantity" if too_long else "by its type"
    if not computed and distinct > 2 and repeats and not (numbers % 1).any():
        if named_like_code(name) and not named_like_time(name):
            return "code", "whole numbers named like a code"
        if _are_uneven(numbers):
            return "code", "whole numbers that repeat like codes"
    return number_role(distinct, len(numbers)), ""


def _act_like_codes(column: pd.Series, y: np.ndarray) -> bool:
    """The target jumps at 0 in many a quantity, so that does not count."""
    numbers = values.numbers(values.sample(column))
    if np.nansum(numbers % 1) or named_like_time(str(column.name)):
        return False
    ranks = pd.Series(values.sample(y)).rank().to_numpy()
    return effect(np.where(numbers == 0, np.nan, numbers), ranks, least=0.15) == "jumpy"


def _are_uneven(numbers: np.ndarray) -> bool:
    """Neighbouring values of a quantity are about equally common, and those of a code are not.

    Round values and prices such as 199 are common in a quantity too, and do not count.
    """
    distinct, counts = np.unique(numbers, return_counts=True)
    n = counts[np.isin(distinct % 5, (1, 2, 3))]
    if len(n) < max(20, 0.4 * len(counts)):
        return False
    jumps = np.mean(np.abs(np.diff(n)) > 3 * np.sqrt(n[1:] + n[:-1]))  # beyond chance
    return bool(jumps > 0.05 and np.corrcoef(np.log(n[1:]), np.log(n[:-1]))[0, 1] < 0.6)


def _refuse_units(words: pd.Series) -> None:
    units = words.drop_duplicates().head(2000).astype(str).str.extract(f"^{WITH_UNIT}$")[0]
    if units.notna().mean() > 0.9 and units.nunique() <= 3:
        raise TableError(
            f"{values.where(words)} holds numbers with a unit or in mixed forms, such as "
            f"{words.iloc[0]!r}. Save them as plain numbers, or list the column in "
            "`columns.categorical`."
        )


def _text_role(present: pd.Series, distinct: int, computed: bool) -> Guess:
    unique = distinct > max(50, 0.98 * len(present))
    if unique or distinct > max(100, len(present) / 20):
        texts = pd.Series(values.sample(present.unique(), 2000), dtype=object).astype(str)
        # The number in row_17 is a row counter, which would be a feature if the text were cut up.
        stems = texts.str.replace(r"\d+", "", n=1, regex=True)
        counter = distinct == len(present) and stems.nunique() == 1
        if not (computed or counter) and separator(texts):
            return "parts", ""
        unspaced = texts.str.count(f"[{UNSPACED}]").mean() >= 6
        if unspaced or texts.str.split().str.len().mean() >= 3:
            return "text", ""
    if unique:
        return "drop", "unique to each row"
    return "categorical", ""
