"""The study's page: the answer in words, then tables and plots."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from markupsafe import Markup
from matplotlib.axes import Axes

from swapstack.report import page
from swapstack.study.settings import CONFIGURATIONS
from swapstack.study.summary import NO_LATENT

Study = dict[str, Any]
MAX_PLOTTED = 60  # variables: the least observed ones
COLOR = dict(zip(CONFIGURATIONS, page.COLORS, strict=False))


def render(study: Study) -> str:
    return page.render(
        Path(__file__).with_name("study.html"),
        study=study,
        verdict=verdict(study),
        meanings=CONFIGURATIONS,
        no_latent=NO_LATENT,
        by_variable=by_variable,
        umap=umap,
        correlations=correlations,
        missing_rate=1 - np.mean([v["observed"] for v in study["variables"].values()]),
    )


def verdict(study: Study) -> list[str]:
    """Which loss did best on each main measure, and how sure that is."""
    measures = study["measures"]
    subjects = {"error": "Reconstruction (mean error over the variables)"}
    for outcome, classes in study["outcomes"].items():
        score = "AUC" if classes else "rank correlation"
        subjects[f"kernel/{outcome}"] = f"Predicting {outcome} from the latent ({score})"
    subjects["wasserstein"] = "Synthetic values (Wasserstein distance)"
    subjects["correlation_gap"] = "Synthetic correlations (mean gap)"
    lines = [
        f"{text}: {_winner(measures[key])}" for key, text in subjects.items() if key in measures
    ]
    if study["splits"] < 6:
        lines.append("With under 6 splits, Wilcoxon's test cannot reach 0.05: raise --splits.")
    return lines


def _winner(measure: dict[str, Any]) -> str:
    best, *others = measure["ranking"]
    pairs = measure["pairs"][best]
    beaten = [name for name in others if pairs[name]["clear"]]
    close = [name for name in others if name not in beaten]
    text = f"{best} did best, with {measure['mean'][best]:.3f}."
    if beaten:
        p = max(pairs[name]["p"] for name in beaten)
        text += f" It is clearly ahead of {', '.join(beaten)} (Wilcoxon p up to {p:.2g})."
    if close:
        text += f" Its lead over {', '.join(close)} may be chance."
    return text


def by_variable(study: Study, key: str, label: str) -> Markup:
    """A dot for each configuration and variable, with the least observed variables on top."""
    observed = pd.Series({name: v["observed"] for name, v in study["variables"].items()})
    table = pd.DataFrame(study[key]).loc[observed.sort_values(kind="stable").index]
    table = table.dropna(how="all").head(MAX_PLOTTED)
    with page.figure(height=1.2 + 0.18 * len(table)) as plot:
        axes, rows = plot.subplots(), np.arange(len(table))
        for name, marker in zip(table, "osD^v", strict=False):
            axes.plot(table[name], rows, marker, color=COLOR[name], label=name, alpha=0.8, ms=5)
        axes.set_yticks(rows, [f"{name[:30]} ({observed[name]:.1%})" for name in table.index])
        axes.set(xlabel=label, ylabel="variable (share observed)", ylim=(len(table) - 0.3, -0.7))
        axes.grid(color="0.92")
        plot.legend(loc="outside upper right", ncols=len(COLOR))
        return page.image(plot, f"{label}, by variable")


def umap(study: Study) -> Markup:
    layouts, (outcome, classes) = study["umap"], next(iter(study["outcomes"].items()))
    with page.figure(height=4.2) as plot:
        grid = plot.subplots(2, len(layouts), squeeze=False)
        for row, key, label in zip(
            grid, ["outcome", "missing_rate"], [outcome, "missing rate"], strict=True
        ):
            for axes, (name, layout) in zip(row, layouts.items(), strict=True):
                size = max(2, 1000 / len(layout[key]))
                dots = axes.scatter(
                    *np.transpose(layout["points"]), size, layout[key], cmap="coolwarm", lw=0
                )
                _bare(axes, name)
            bar = plot.colorbar(dots, ax=row, label=label[:30])
            if key == "outcome" and 0 < len(classes) <= 10:
                bar.set_ticks(range(len(classes)), labels=[name[:15] for name in classes])
        return page.image(plot, "UMAP of the test latents")


def correlations(study: Study) -> Markup:
    matrices, names = study["correlations"], list(study["variables"])
    rows = (len(matrices) + 1) // 2
    with page.figure(height=4.2 * rows) as plot:
        for i, (name, matrix) in enumerate(matrices.items()):
            axes = plot.add_subplot(rows, 2, i + 1, facecolor="0.85")
            cells = axes.imshow(matrix, cmap="RdBu_r", vmin=-0.5, vmax=0.5)
            _bare(axes, name, names if len(names) <= MAX_PLOTTED else [])
        plot.colorbar(cells, ax=plot.axes, label="synthetic less real", shrink=0.8 / rows)
        return page.image(plot, "Differences between correlations")


def _bare(axes: Axes, title: str, names: Sequence[str] = ()) -> None:
    labels, size = [name[:15] for name in names], min(8, 220 / max(len(names), 1))
    axes.set_title(title)
    axes.set_xticks(range(len(names)), labels, rotation=90, fontsize=size)
    axes.set_yticks(range(len(names)), labels, fontsize=size)
    axes.tick_params(length=0)
