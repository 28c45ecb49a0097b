"""The report's two figures. Each has several axes, which costs less than a figure for each."""

from math import ceil
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from markupsafe import Markup

from swapstack.ensemble.predictions import Members
from swapstack.report import page
from swapstack.task.task import Task

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_LINES = 7
MOST_POINTS = 1000
CURVES_ACROSS = 3


def fit(task: Task, y: np.ndarray, oof: Members) -> Markup:
    """Residuals, or calibration and gain curves. The rows are in random order."""
    with page.figure(9, 3.4, layout="none") as figure:
        figure.subplots_adjust(left=0.09, right=0.98, bottom=0.14, top=0.91, wspace=0.28)
        left, right = figure.subplots(1, 2)
        if task.kind == "regression":
            _residuals(left, right, task, y[:, 0], oof["blend"][:, 0])
        else:
            _probabilities(left, right, task, y, oof)
        return page.drawing(figure)


def learning_curves(curves: pd.DataFrame) -> Markup:
    """From curves.csv: axes for each learner, and a line for each fold."""
    by_learner = curves.groupby("learner", sort=False)
    rows = ceil(len(by_learner) / CURVES_ACROSS)
    with page.figure(9, 2.3 * rows, layout="none") as figure:
        margins = {"left": 0.08, "right": 0.98, "bottom": 0.2 / rows, "top": 1 - 0.12 / rows}
        figure.subplots_adjust(**margins, wspace=0.3, hspace=0.5)
        for place, (learner, own) in enumerate(by_learner, 1):
            axes = figure.add_subplot(rows, CURVES_ACROSS, place)
            for _, curve in own.groupby("fold", sort=False):
                shown = curve.iloc[:: len(curve) // 150 + 1]
                axes.plot(shown["step"], shown["loss"], marker="." if len(shown) == 1 else "")
            axes.locator_params(nbins=4)
            axes.set(title=learner, xlabel="round or epoch")
        return page.drawing(figure)


def _residuals(left: "Axes", right: "Axes", task: Task, y: np.ndarray, blend: np.ndarray) -> None:
    name = task.targets[0].name
    learnt = task.to_model(y)
    predicted = task.to_model(blend)
    unit = name if np.array_equal(learnt, y) else f"{name} on a log scale"
    left.plot(predicted[:MOST_POINTS], learnt[:MOST_POINTS], ".", markersize=4, alpha=0.5)
    _diagonal(left, predicted.mean())
    left.set(title="Predictions against the target", xlabel="the blend's prediction", ylabel=unit)

    residuals = learnt - predicted
    low, high = np.quantile(residuals, [0.001, 0.999])
    right.stairs(*np.histogram(residuals, np.linspace(low, high, 41)), fill=True)
    right.set(title="Residuals", xlabel=f"{unit} less prediction", ylabel="rows")


def _probabilities(left: "Axes", right: "Axes", task: Task, y: np.ndarray, oof: Members) -> None:
    """A line for each model; or, with several outputs, the blend's for the commonest."""
    truth = task.by_output(y)
    if task.outputs == 1:
        lines = {model: (truth[:, 0], own[:, 0]) for model, own in oof.items()}
    else:
        names = [column.removeprefix(":") for column in task.columns("")]
        commonest = np.argsort(-truth.sum(0))[:MOST_LINES]
        lines = {names[k]: (truth[:, k], oof["blend"][:, k]) for k in commonest}

    shares = np.linspace(0, 1, 101)
    for name, (positive, predicted) in lines.items():
        color = "black" if name == "blend" else None
        order = np.argsort(-predicted)
        tenths = np.array_split(order, min(10, len(y)))
        expected = [predicted[rows].mean() for rows in tenths]
        left.plot(expected, [positive[rows].mean() for rows in tenths], color=color)
        found = np.append(0, positive[order].cumsum()) / max(positive.sum(), 1)
        right.plot(shares, found[np.rint(shares * len(y)).astype(int)], color=color)
    right.legend(right.get_lines(), [name[:40] for name in lines], loc="lower right")
    _diagonal(left, truth.mean())
    _diagonal(right, 0)
    left.set(title="Calibration", ylabel="share of positives")
    left.set(xlabel="predicted probability, by tenth of the rows")
    right.set(title="Gain curves", ylabel="share of positives found")
    right.set(xlabel="share of rows, likeliest first")


def _diagonal(axes: "Axes", through: float) -> None:
    axes.axline((through, through), slope=1, color="grey", linestyle=":", linewidth=1)
