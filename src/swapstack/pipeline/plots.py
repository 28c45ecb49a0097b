"""The report's pictures. Each function gives an `<img>`."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from markupsafe import Markup
from matplotlib.ticker import MaxNLocator

from swapstack.data.counts import tree_feature_names
from swapstack.data.dataset import Dataset
from swapstack.data.table import Table
from swapstack.data.target import Target
from swapstack.learners.base import Result
from swapstack.pipeline.crossval import Results
from swapstack.pipeline.page import COLORS, figure, image

MOST_CLASSES, MOST_FEATURES, MOST_POINTS, MOST_LABELS = 7, 20, 5000, 8


def gains(target: Target, y: np.ndarray, oof: Mapping[str, np.ndarray]) -> Markup:
    """Each model's Lorenz curve; in a multiclass task, the blend's for the commonest classes."""
    lines = {name: (y == 1, predicted[:, 0]) for name, predicted in oof.items()}
    if target.task == "multiclass":
        commonest = pd.Series(y).value_counts().index[:MOST_CLASSES]
        lines = {f"class {target.classes[k]}": (y == k, oof["blend"][:, k]) for k in commonest}
    share = np.linspace(0, 1, 201)
    with figure(9, 3.8) as plot:
        whole, above = plot.subplots(1, 2)
        for name, (positive, predicted) in lines.items():
            found = np.append(0, np.cumsum(positive[np.argsort(-predicted)])) / max(
                positive.sum(), 1
            )
            curve = found[(share * len(y)).round().astype(int)]
            style = {"color": "black", "linewidth": 1.6} if name == "blend" else {"linewidth": 1}
            whole.plot(share, curve, label=_short(name), **style)
            above.plot(share, curve - share, **style)
        whole.plot([0, 1], [0, 1], ":", color="grey")
        whole.set(xlabel="share of rows, likeliest first", ylabel="share of positives found")
        above.set(xlabel="share of rows, likeliest first", ylabel="gain over chance")
        whole.legend(loc="lower right")
        return image(plot, "Gain curves")


def residuals(target: Target, y: np.ndarray, blend: np.ndarray) -> Markup:
    rows = np.random.default_rng(0).permutation(len(y))[:MOST_POINTS]
    unit = "log(1 + target)" if target.metric == "rmsle" else "target"
    with figure(9, 3.8) as plot:
        points, errors = plot.subplots(1, 2)
        points.scatter(blend[rows, 0], y[rows], s=6, alpha=0.4, linewidths=0)
        points.axline((y.mean(), y.mean()), slope=1, linestyle=":", color="grey")
        points.set(xlabel="the blend's prediction", ylabel=unit)
        errors.hist(y - blend[:, 0], bins=60)
        errors.set(xlabel=f"{unit} less prediction", ylabel="rows")
        return image(plot, "Predictions against the target")


def learning_curves(results: Results) -> Markup:
    curves = {
        name: [curve for result in parts for curve in result.model.get("curves", [])]
        for name, parts in results.items()
    }
    with figure(9, 2.4) as plot:
        for axes, name in zip(plot.subplots(1, len(curves), squeeze=False)[0], curves, strict=True):
            for curve in curves[name]:
                axes.plot(
                    np.arange(len(curve)) + 1, curve, ".-" if len(curve) < 20 else "-", linewidth=1
                )
            axes.set(title=name, xlabel="round" if "lightgbm" in name else "epoch")
            axes.xaxis.set_major_locator(MaxNLocator(4, integer=True))
        return image(plot, "Learning curves")


def importance(dataset: Dataset, trees: list[Result], patterns: list[str]) -> Markup:
    names = tree_feature_names(dataset.table.schema, dataset.target.outputs, patterns)
    gain = (
        pd.Series(np.mean([r.model["importance"] for r in trees], axis=0), names)
        .groupby(level=0)
        .sum()
    )
    top = (gain / (gain.sum() or 1)).nlargest(MOST_FEATURES)[::-1]
    with figure(9, 0.8 + 0.22 * len(top)) as plot:
        axes = plot.subplots()
        axes.barh(range(len(top)), top, tick_label=[_short(name) for name in top.index])
        axes.set(xlabel="share of the splits' gain")
        return image(plot, "Feature importance: " + ", ".join(top.index[::-1]))


def reconstruction(table: Table, autoencoder: Result) -> Markup:
    errors, numeric = autoencoder.model["column_errors"], len(table.schema.numeric)
    missing = np.append(np.isnan(table.numbers).mean(0), (table.codes < 0).mean(0))
    with figure(9, 3.8) as plot:
        axes = plot.subplots()
        axes.scatter(missing[:numeric], errors[:numeric], color=COLORS[0], label="numeric")
        axes.scatter(missing[numeric:], errors[numeric:], color=COLORS[1], label="categorical")
        for i in {
            *np.argsort(-missing)[: MOST_LABELS // 2],
            *np.argsort(-errors)[: MOST_LABELS // 2],
        }:
            name, place = _short(table.schema.names[i]), (missing[i], errors[i])
            axes.annotate(name, place, (5, 3), textcoords="offset points", fontsize=8)
        axes.set(xlabel="share of cells missing", ylabel="error on observed cells")
        axes.legend()
        return image(plot, "The autoencoder's error by column")


def _short(name: str) -> str:
    return name if len(name) <= 40 else f"{name[:39]}…"
