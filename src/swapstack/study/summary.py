"""From the results of each split to what study.json holds."""

import json
from collections.abc import Callable
from operator import itemgetter
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from swapstack.study.samples import Samples
from swapstack.study.settings import TEST, TRAIN
from swapstack.study.sweep import Results

NO_LATENT = "no latent"  # LightGBM on plain features, as a contender
BY_VARIABLE = {
    "reconstruction": ("error", "mask_accuracy"),
    "synthetic": ("wasserstein", "class_ratio_gap", "missing_rate_gap"),
}


def summarise(samples: Samples, results: Results, sparse: float) -> dict[str, Any]:
    """Means over the splits, and under `measures` each single figure with its comparisons."""
    names = list(samples.kinds)
    observed = pd.Series((~np.isnan(samples.cells)).mean((0, 2)), names)
    rare = observed < sparse
    measures: dict[str, Any] = {}
    study: dict[str, Any] = {
        "samples": len(samples.cells),
        "length": samples.cells.shape[2],
        "variables": {
            name: {"kind": kind, "observed": observed[name], "sparse": bool(rare[name])}
            for name, kind in samples.kinds.items()
        },
        "outcomes": {name: outcome.classes for name, outcome in samples.outcomes.items()},
        "measures": measures,
    }

    def tables(step: str, pick: Callable[[Any], Any], columns: Any = None) -> dict[str, Any]:
        """By configuration, a table with a row for each split."""
        return {
            name: pd.DataFrame([pick(result) for result in splits], columns=columns)
            for name, splits in results.get(step, {}).items()
        }

    def measure(name: str, by_split: dict[str, pd.Series], higher: bool = False) -> None:
        table = pd.DataFrame(by_split).dropna()
        if len(table):
            measures[name] = compare(table, higher)

    for step, keys in BY_VARIABLE.items():
        for key in keys if step in results else ():
            each = tables(step, itemgetter(key), names)
            study[step if key == "error" else key] = {
                c: t.mean().to_dict() for c, t in each.items()
            }
            measure(key, {c: t.mean(axis=1) for c, t in each.items()}, key == "mask_accuracy")
            if key == "error" and rare.any():
                for name, which in {"sparse_error": rare, "other_error": ~rare}.items():
                    measure(name, {c: t.loc[:, which].mean(axis=1) for c, t in each.items()})

    for outcome in samples.outcomes if "downstream" in results else ():
        each = tables("downstream", itemgetter(outcome))
        plain = {NO_LATENT: next(iter(each.values()))["trees"]}
        for head in ("linear", "kernel", "trees_with_latent", "blend"):
            rivals = plain if head in ("trees_with_latent", "blend") else {}
            measure(f"{head}/{outcome}", rivals | {c: t[head] for c, t in each.items()}, True)
        study.setdefault("by_missing_rate", {})[outcome] = {
            c: pd.DataFrame(t["by_missing_rate"].tolist()).mean().tolist() for c, t in each.items()
        }

    if "correlations" in results:
        each = tables("correlations", lambda result: np.ravel(result["difference"]))
        measure("correlation_gap", {c: t.abs().mean(axis=1) for c, t in each.items()})
        study["correlations"] = {
            c: t.mean().to_numpy().reshape(len(names), -1).tolist() for c, t in each.items()
        }
    if "umap" in results:
        study["umap"] = {name: splits[0] for name, splits in results["umap"].items()}
    return study


def to_json(study: dict[str, Any]) -> str:
    """
    >>> to_json({"undefined": [np.nan]})
    '{"undefined": [null]}'
    """
    return json.dumps(json.loads(json.dumps(study), parse_constant=lambda _: None))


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
