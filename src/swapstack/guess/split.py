"""How the test rows were split off from the training rows. The folds should imitate it."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from swapstack.config.settings import Role
from swapstack.guess.roles import named_like_code
from swapstack.table import dates, values
from swapstack.table.drift import MIN_GROUPS, continues
from swapstack.table.folds import WHOLE_ROW


class Split(NamedTuple):
    kind: Literal["stratified", "group", "time"] = "stratified"
    by: str = ""
    reason: str = "nothing sets the test rows apart; or plain, group, time"


def find_split(
    train: pd.DataFrame, test: pd.DataFrame | None, roles: Mapping[str, Role], date_format: str = ""
) -> Split:
    """Look for later times, then unseen groups, then repeated rows. The labels are not used."""
    used = [n for n in sorted(roles) if roles[n] != "drop" and (test is None or n in test)]
    if test is None:
        return _guess(train, used, roles)
    test, few = values.sample(test, 5000), values.sample(train)
    # Most columns are ruled out at once, as the test rows take the same values.
    novel = [n for n in used if np.isin(values.keys(test[n]), values.keys(few[n])).mean() < 0.9]

    later = [n for n in novel if _is_later(few[n], test[n], roles[n], date_format)]
    if later:
        by = max(later, key=lambda name: (roles[name] == "date", few[name].nunique()))
        return Split("time", by, f"the test rows come after the training rows in {by}")
    if groups := [name for name in novel if _is_group(train[name], test[name], roles[name])]:
        by = min(groups, key=lambda name: (roles[name] == "numeric", train[name].nunique()))
        return Split("group", by, f"training rows share a {by}, and the test rows have others")
    if _apart(values.row_keys(train, used), values.row_keys(test, used), 0.05):
        return Split("group", WHOLE_ROW, "training rows repeat, and the test rows are new")
    return Split()


def _is_later(train: pd.Series, test: pd.Series, role: Role, date_format: str) -> bool:
    is_date = role == "date" or dates.is_period(train)
    if not is_date and (role not in ("numeric", "ordinal") or len(test) < 5):
        return False
    past, future = (x[np.isfinite(x)] for x in dates.moments([train, test], date_format))
    if len(past) < 0.8 * len(train) or not len(future):
        return False
    end = np.quantile(past, 0.98)
    if np.quantile(future, 0.02) < end or future.max() <= end or len(np.unique(past)) < 3:
        return False
    # A measurement that is shifted in the test file is a fault, not a clock.
    clock = not (past % 1).any() or past.min() > 1000 or (np.diff(past) >= 0).all()
    return is_date or (clock and continues(past, future))


def _is_group(train: pd.Series, test: pd.Series, role: Role) -> bool:
    if (role == "numeric" and test.is_unique) or train.nunique() < MIN_GROUPS:
        return False
    old, new = values.keys(train.dropna()), values.keys(test.dropna())
    if role in ("numeric", "ordinal") and len(new):
        # Numbers in other units, or rounded otherwise, are new too.
        a, b = (values.numbers(column.dropna()) for column in (train, test))
        alike = a.min() <= np.median(b) <= a.max() and 1 / 2 < b.std() / a.std() < 2
        numbered = not (a % 1).any() and not (b % 1).any() and b.std() < 2 * a.std()
        if not (alike or numbered) or _repeated(new) < _repeated(old) / 10 or test.nunique() < 3:
            return False
    elif role != "date" and len(new):  # a change of letter case makes no new group
        seen = {level.casefold() for level in values.levels(train)[1]}
        if np.mean([level.casefold() in seen for level in values.levels(test)[1]]) > 0.5:
            return False
    return len(old) > len(train) / 2 and _apart(old, new, 0.2 if role == "categorical" else 0.5)


def _apart(train: np.ndarray, test: np.ndarray, least: float) -> bool:
    """Whether a share `least` of the training keys repeat, and yet the test keys are new.

    After a random split, a test row would have a twin in training as often as a training row has.
    """
    expected = _repeated(train)
    if expected < least:
        return False
    twins = np.isin(test, train[pd.Series(train).isin(test)]).sum()
    return bool(twins + 3 * np.sqrt(twins + 1) < expected * len(test) / 3)  # well beyond chance


def _repeated(keys: np.ndarray) -> float:
    return float(pd.Series(keys).duplicated(keep=False).mean())


def _guess(train: pd.DataFrame, used: list[str], roles: Mapping[str, Role]) -> Split:
    """With no test file, assume that new rows bring new people, and are no copies."""
    distinct = {name: train[name].nunique() for name in used}
    for name in used:
        many = max(50, len(train) / 5) < distinct[name] < 0.98 * len(train)
        if many and roles[name] == "categorical" and named_like_code(name):
            return Split("group", name, f"a guess: rows share a {name}, and new rows will not")
    keys = values.row_keys(train, used)
    # Where one column nearly tells the rows apart, the others do not agree by chance.
    telling = len(used) > 1 and max(distinct.values()) > max(20, len(set(keys)) / 2)
    if telling and _repeated(keys) > 0.1:
        return Split("group", WHOLE_ROW, "a guess: rows repeat, and new rows will not")
    return Split(reason="or plain, group, time")
