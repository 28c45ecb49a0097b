"""Tell levels that are spelt another way from levels that are new."""

import re
from collections import Counter
from collections.abc import Mapping

import numpy as np

from swapstack.table.distance import SIGNIFICANT

FEW = 12  # values, as a scale, the colours or the months have


def is_respelt(old: Mapping[str, int], new: Mapping[str, int], moves: bool = False) -> bool:
    """Whether new spellings replace old levels one for one. Both hold the rows of each level.

    A column of a few plain words is taken to have no others, unless it `moves` with time or groups.

    >>> is_respelt({"red": 70, "blue": 20, "black": 10}, {"rouge": 35, "bleu": 9, "noir": 6})
    True
    >>> is_respelt({"site A": 9, "site B": 9}, {"site C": 9, "site D": 9})
    False
    """
    old, new = ({name.casefold(): rows for name, rows in own.items()} for own in (old, new))
    unknown = [level for level in new if level not in old]
    gone = [level for level in old if level not in new]
    rows = sum(new.values())
    moved = sum(new[level] for level in unknown)
    if moved <= rows / 5 or not gone:
        return False
    is_closed = not moves and len({name[:1] for name in [*old, *new]}) > 1
    if len(old) <= 2 and is_closed:
        return True

    shares = np.array([old[level] for level in gone]) / sum(old.values())
    shown = 1 - (1 - shares) ** rows  # the chance that these rows would show each level
    one_for_one = abs(len(unknown) - shown.sum()) <= 0.5 + 2 * np.sqrt(shown @ (1 - shown))
    if not one_for_one or moved < max(3, 2 * len(unknown)):
        return False
    stems = Counter(map(_stem, unknown))
    alike = stems <= Counter(map(_stem, gone)) and len({*map(_stem, old)}) > 1
    coded = all(map(_is_code, unknown)) != all(map(_is_code, gone))

    # A translation keeps nothing of a word but its share of the rows.
    are_words = len(old) <= FEW and not re.search(r"\d", "".join([*gone, *unknown]))
    pairs = zip(sorted(shares)[::-1], sorted(new[level] for level in unknown)[::-1], strict=False)
    error = np.sqrt(1 / rows + 1 / sum(old.values())) / 2  # of the square root of any share
    misses = [abs(np.sqrt(share) - np.sqrt(count / rows)) for share, count in pairs]
    same_shares = max(misses) < SIGNIFICANT * error and (len(unknown) >= 3 or moved >= 30)
    translated = is_closed and are_words and same_shares
    return bool(alike or coded or translated)


def _stem(name: str) -> str:
    """What another spelling keeps: the initial of a word, and all of a numbered name but padding.

    >>> [_stem(name) for name in ("monday", "mon.", "s-007", "s7")]
    ['m', 'm', 's7', 's7']
    """
    return re.sub(r"[\W_]|(?<!\d)0+", "", name) if re.search(r"\d", name) else name[:1]


def _is_code(name: str) -> bool:
    return name.isdigit() or len(name) == 1
