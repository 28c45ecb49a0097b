"""report.html: one page that shows how a run went."""

from pathlib import Path

import pandas as pd

from swapstack import files
from swapstack.config.settings import Config
from swapstack.data.dataset import Dataset
from swapstack.pipeline import plots
from swapstack.pipeline.crossval import Outcome, Results
from swapstack.pipeline.metrics import HIGHER_IS_BETTER, paired_gain
from swapstack.pipeline.page import render
from swapstack.pipeline.summary import Summary

TEMPLATE = Path(__file__).parent / "templates" / "report.html"


def write_report(
    folder: Path,
    config: Config,
    dataset: Dataset,
    results: Results,
    outcome: Outcome,
    summary: Summary,
) -> None:
    target, validated = dataset.target, dataset.folds.fold >= 0
    y, oof = dataset.y[validated], {name: p[validated] for name, p in outcome.oof.items()}
    single = pd.Series({name: summary.models[name].score for name in summary.weights}, dtype=float)
    best = single.sort_values(ascending=target.metric not in HIGHER_IS_BETTER).index[0]
    gain, margin = paired_gain(target, y, oof["blend"], oof[best])
    # Without the classes' own means, which every model gets right.
    centred = pd.DataFrame({name: (p - p.mean(0)).ravel() for name, p in oof.items()})

    trees, autoencoders = results.get("lightgbm"), results.get("dae")
    if target.task == "regression":
        fit = plots.residuals(target, y, oof["blend"])
    else:
        fit = plots.gains(target, y, oof)

    page = render(
        TEMPLATE,
        name=folder.resolve().name,
        summary=summary,
        dataset=dataset,
        best=best,
        gain=gain,
        margin=margin,
        correlations=centred.corr(),
        fit=fit,
        learning=plots.learning_curves(results),
        importance=trees and plots.importance(dataset, trees, config.lightgbm.count_together),
        reconstruction=autoencoders and plots.reconstruction(dataset.table, autoencoders[0]),
    )
    files.write(folder / "report.html", page)
