"""Tell levels that are spelt another way from levels that are new."""

import re
from collections import Counter
from collections.abc import Mapping

import numpy as np


def is_respelt(old: Mapping[str, int], new: Mapping[str, int], moves: bool = False) -> bool:
    """Whether new spellings replace old levels one for one. Both hold the rows of each level.

    A column of two levels is taken to have no others, unless it `moves` with time or groups.

    >>> is_respelt({"male": 50, "female": 50}, {"M": 3})
    True
    >>> is_respelt({"Oslo": 9, "Rome": 9, "Bern": 9}, {"Riga": 9, "Lyon": 9, "Kyiv": 9})
    False
    """
    old, new = ({name.casefold(): rows for name, rows in own.items()} for own in (old, new))
    unknown = [level for level in new if level not in old]
    gone = [level for level in old if level not in new]
    rows = sum(new.values())
    moved = sum(new[level] for level in unknown)
    if moved <= rows / 5 or not gone:
        return False
    one_initial = len({name[:1] for name in [*old, *new]}) == 1  # as "site A" and "site B" have
    if len(old) <= 2 and not moves and not one_initial:
        return True

    shares = np.array([old[level] for level in gone]) / sum(old.values())
    shown = 1 - (1 - shares) ** rows  # the chance that these rows would show each level
    one_for_one = abs(len(unknown) - shown.sum()) <= 0.5 + 2 * np.sqrt(shown @ (1 - shown))
    stems = Counter(map(_stem, unknown))
    alike = stems <= Counter(map(_stem, gone)) and len({*map(_stem, old)}) > 1
    coded = all(map(_is_code, unknown)) != all(map(_is_code, gone))
    return bool(one_for_one and moved >= 3 * len(unknown) and (alike or coded))


def _stem(name: str) -> str:
    """What another spelling keeps: the initial of a word, and all of a numbered name but padding.

    >>> [_stem(name) for name in ("monday", "mon.", "s-007", "s7")]
    ['m', 'm', 's7', 's7']
    """
    return re.sub(r"[\W_]|(?<!\d)0+", "", name) if re.search(r"\d", name) else name[:1]


def _is_code(name: str) -> bool:
    return name.isdigit() or len(name) == 1
