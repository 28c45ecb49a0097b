"""Which columns of a sample submission hold the id, and which the classes."""

import re
from collections.abc import Sequence

import pandas as pd

from swapstack.table import values


def id_column(sample: pd.DataFrame, name: str) -> str:
    """The sample's id column: by its name, or else the first whose values never repeat."""
    if sample.shape[1] < 2:
        return ""
    named = [column for column in sample if column.casefold() in (name.casefold(), "id")]
    unique = [column for column in sample if sample[column].is_unique]
    alike = [column for column in unique if column.casefold().endswith(name.casefold() or "id")]
    return str(next(iter(named + alike + unique), sample.columns[0]))


def class_columns(names: Sequence[str], classes: Sequence[str]) -> dict[str, int]:
    """Each column's class, if there is one column for each, named as it is or ending with it.

    >>> class_columns(["Status_CL", "Status_C"], ["C", "CL"])
    {'Status_CL': 1, 'Status_C': 0}
    """
    spelt = values.levels(pd.Series(list(classes), dtype=object))[1]
    for pattern in ("{}", "(?i).*(?<![a-z0-9]){}", "(?i).*{}"):
        found = {
            name: k
            for name in names
            for k in sorted(range(len(classes)), key=lambda k: len(classes[k]))  # the longest wins
            if any(re.fullmatch(pattern.format(re.escape(c)), name) for c in (classes[k], spelt[k]))
        }
        if len(found) == len(names) and sorted(found.values()) == list(range(len(classes))):
            return found
    return {}
