"""Tell levels that are spelt another way from levels that are new."""

from collections.abc import Collection, Mapping

import numpy as np


def is_respelt(old: Mapping[str, int], new: Mapping[str, int]) -> bool:
    """Whether new spellings replace old levels one for one. Both hold the rows of each level.

    New groups come in any number, or are named as the old ones are:

    >>> is_respelt({"male": 50, "female": 50}, {"M": 3})
    True
    >>> is_respelt({"site A": 50, "site B": 50}, {"site C": 50, "site D": 50})
    False
    """
    old, new = ({name.casefold(): rows for name, rows in own.items()} for own in (old, new))
    unknown = [level for level in new if level not in old]
    gone = np.array([rows for level, rows in old.items() if level not in new]) / sum(old.values())
    rows = sum(new.values())
    moved = sum(new[level] for level in unknown)
    if moved <= rows / 5 or not len(gone) or _named_alike(old, unknown):
        return False
    if len(old) <= 2:
        return True
    shown = 1 - (1 - gone) ** rows  # the chance that these rows would show each level
    by_chance = 0.5 + 2 * np.sqrt(shown @ (1 - shown))
    return bool(moved >= 3 * len(unknown) and abs(len(unknown) - shown.sum()) <= by_chance)


def _named_alike(old: Collection[str], new: Collection[str]) -> bool:
    """Names with one initial, as S1 and S2 have; or of one length, if there are many."""
    names = [*old, *new]
    if len({name[:1] for name in names}) == 1:
        return True
    shapes = {"number" if name.isdigit() else len(name) for name in names}
    if len(old) <= 12:
        return len(old) > 3 and len(shapes) == 1
    ratio = np.mean([len(name) for name in new]) / np.mean([len(name) for name in old])
    return len(shapes) == 1 or bool(0.75 < ratio < 1.33)
