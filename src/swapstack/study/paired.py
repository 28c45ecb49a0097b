"""Paired comparisons over the splits."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from swapstack.study.settings import TEST, TRAIN


def compare(by_split: pd.DataFrame, higher: bool) -> dict[str, Any]:
    """One measure, with a column for each contender: their means, ranking and differences."""
    means = by_split.mean().sort_values(ascending=not higher, kind="stable")
    return {
        "higher_is_better": higher,
        "ranking": list(means.index),
        "mean": means.to_dict(),
        "by_split": by_split.to_dict("list"),
        "pairs": {
            a: {b: paired(by_split[a] - by_split[b]) for b in by_split if b != a} for a in by_split
        },
    }


def paired(differences: pd.Series) -> dict[str, Any]:
    """The mean difference, its 95% interval and Wilcoxon's two-sided p.

    The splits share samples, so Wilcoxon's test is too quick to find a difference. The interval
    allows for that, by Nadeau and Bengio's correction. A difference is `clear` if both find it.
    """
    differences = differences.dropna()
    mean, count = differences.mean(), len(differences)
    margin = (
        stats.t.ppf(0.975, count - 1)
        * differences.std()
        * np.sqrt(1 / max(count, 1) + TEST / TRAIN)
    )
    p = stats.wilcoxon(differences[differences != 0]).pvalue if differences.any() else 1.0
    clear = bool(p < 0.05 and abs(mean) > margin)
    return {"difference": mean, "low": mean - margin, "high": mean + margin, "p": p, "clear": clear}
