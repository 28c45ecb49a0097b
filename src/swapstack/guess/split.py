"""Choose folds whose validation rows lie as far from their training rows as the test rows do.

later.py looks for a test set that comes after the training rows, and apart.py for one beside them.
"""

import json
from collections.abc import Mapping

import numpy as np
import pandas as pd

from swapstack.config.settings import Config, FoldSettings, Role
from swapstack.guess import apart, later
from swapstack.guess.column import Column, Split
from swapstack.guess.findings import Findings
from swapstack.guess.roles import named_like_code
from swapstack.progress import say
from swapstack.table import values
from swapstack.table.dataset import Rows
from swapstack.table.folds import WHOLE_ROW
from swapstack.table.forward import with_dates
from swapstack.table.table import Table


def choose_folds(
    rows: Rows, table: Table, roles: Mapping[str, Role], config: Config, found: Findings
) -> tuple[FoldSettings, str]:
    """The folds, where the settings leave them open; and a column that they make useless."""
    folds = config.folds
    if folds.by or folds.file or folds.splitter:
        return folds, ""
    files = with_dates([sheet.frame for sheet in rows.sheets], table)
    train, test = files[0], None if rows.test is None else files[-1]
    settings, reason, useless = find_split(train, test, roles, rows.y[: len(train), 0])
    if "kind" in folds.model_fields_set:
        if "by" in settings and test is not None:
            better = ", ".join(f"folds.{key} = {json.dumps(own)}" for key, own in settings.items())
            say(f"The score will be too good: {reason}. For an honest one, set {better}.")
        return folds, ""
    settings = {key: own for key, own in settings.items() if key not in folds.model_fields_set}
    for key, own in settings.items():
        found.note(f"folds.{key}", own, reason if key == "kind" else "")
    return FoldSettings(**folds.model_dump(exclude_unset=True) | settings), useless


def find_split(
    train: pd.DataFrame, test: pd.DataFrame | None, roles: Mapping[str, Role], y: np.ndarray
) -> Split:
    """Dates must be parsed. `y` only tells whether numbers are a clock, groups or a measurement."""
    used = [n for n in sorted(roles) if roles[n] != "drop" and (test is None or n in test)]
    if test is None or not used:
        return _without_test(train, used, roles)
    size = int(np.clip(5_000_000 / len(used), 5000, 50_000))
    old, new = values.sample(train, size), values.sample(test, size // 2)
    columns = [Column.read(old[name], new[name], roles[name]) for name in used]
    y = values.sample(y, size)
    # Time comes first: other folds would train on the future, however near they came in distance.
    return (
        later.after_all_rows(columns, y, train, test)
        or later.after_each_series(columns, train, test)
        or apart.nearest_folds(columns, y, old, new)
    )


def _without_test(train: pd.DataFrame, used: list[str], roles: Mapping[str, Role]) -> Split:
    """Assume that new rows bring new people, and are no copies."""
    distinct = {name: train[name].nunique() for name in used}
    for name in used:
        many = max(50, len(train) / 5) < distinct[name] < 0.98 * len(train)
        if many and roles[name] in ("categorical", "code") and named_like_code(name):
            reason = f"a guess: rows share a {name}, and new rows will not"
            return Split({"kind": "group", "by": name}, reason, name)
    keys = pd.Series(values.row_keys(train, used))
    # Where one column nearly tells the rows apart, the others do not agree by chance.
    telling = len(used) > 1 and max(distinct.values()) > max(20, keys.nunique() / 2)
    if telling and keys.duplicated(keep=False).mean() > 0.1:
        reason = "a guess: rows repeat, and new rows will not"
        return Split({"kind": "group", "by": WHOLE_ROW}, reason)
    return Split({"kind": "stratified"}, "or plain, group, blocks, time")
