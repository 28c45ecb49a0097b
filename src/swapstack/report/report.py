"""report.html: one page that shows how a run went."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from swapstack import files
from swapstack.ensemble.predictions import Members, Predictions, take
from swapstack.report import plots
from swapstack.report.page import render
from swapstack.task.decision import Decision
from swapstack.task.gain import paired_gain
from swapstack.task.metrics import shown_name

TEMPLATE = Path(__file__).parent / "templates" / "report.html"
MOST_ROWS = 100_000  # to draw from
MOST_CLASSES = 12
MOST_COLUMNS = 15
WORST_ROWS = 10

Report = tuple[str, int | None, dict[str, np.ndarray]]  # a model's name, fold and `report()`


def training_tables(reports: Sequence[Report]) -> dict[str, pd.DataFrame]:
    """By file name, with the repeats of seeds, variants and targets put together."""
    curves, errors, gains = [], [], []
    for name, fold, arrays in reports:
        if "curve" in arrays:
            steps = np.arange(len(arrays["curve"])) + 1
            curve = {"learner": name, "fold": fold, "step": steps, "loss": arrays["curve"]}
            curves.append(pd.DataFrame(curve).astype({"fold": "Int64"}))
        if "errors" in arrays:
            errors.append(pd.DataFrame({"column": arrays["features"], "error": arrays["errors"]}))
        if "importance" in arrays:
            own = {"feature": arrays["features"], "importance": arrays["importance"]}
            gains.append(pd.DataFrame({"learner": name} | own))

    tables = {}
    if curves:
        tables["curves.csv"] = _grouped(curves, ["learner", "fold", "step"]).mean()
    if errors:
        tables["reconstruction.csv"] = _grouped(errors, ["column"]).mean()
    if gains:
        table = _grouped(gains, ["learner", "feature"]).sum()
        table["importance"] /= table.groupby("learner")["importance"].transform("sum").clip(1e-30)
        tables["importance.csv"] = table
    return tables


def write_report(
    folder: Path,
    name: str,
    summary: Mapping[str, Any],
    p: Predictions,
    decided: Members,
    decision: Decision,
) -> None:
    """`decided` is what each model was scored on. The folder's CSV files add their sections."""
    weights = summary["weights"]
    scores = pd.Series({model: summary["models"][model]["score"] for model in weights}, dtype=float)
    best = scores.sort_values(ascending=not p.task.higher_is_better).index[0]
    gain = None
    if len(scores) > 1:
        scored = p.scored
        blend = decided["blend"][scored]
        gain = paired_gain(p.task, p.y[scored], blend, decided[best][scored], p.weight_of(scored))

    rows = np.random.default_rng(0).permutation(p.scored)[:MOST_ROWS]
    shown = [*sorted(weights, key=weights.get, reverse=True)[: plots.MOST_LINES], "blend"]
    oof = take({model: own for model, own in p.oof.items() if model in shown}, rows)
    # Without the classes' own means, which every model gets right.
    centred = pd.DataFrame({model: (own - own.mean(0)).ravel() for model, own in oof.items()})

    curves = _table(folder / "curves.csv")
    importance = _table(folder / "importance.csv")
    by_learner = importance.groupby("learner", sort=False) if len(importance) else []
    page = render(
        TEMPLATE,
        name=name,
        summary=summary,
        metric=shown_name(summary["metric"]),
        p=p,
        best=best,
        gain=gain,
        decision=decision,
        fit=plots.fit(p.task, p.y[rows], oof),
        confusion=_confusion(p, decided["blend"]),
        worst=_worst(p),
        correlations=centred.corr(),
        drift=_largest(_table(folder / "drift.csv"), "column", "drift"),
        importance={model: _largest(own, "feature", "importance") for model, own in by_learner},
        curves=plots.learning_curves(curves) if len(curves) else "",
        reconstruction=_largest(_table(folder / "reconstruction.csv"), "column", "error"),
    )
    files.write(folder / "report.html", page)


def _confusion(p: Predictions, decided: np.ndarray) -> pd.DataFrame | None:
    """Rows by true and predicted label, for the first target's commonest labels."""
    if p.task.kind != "multiclass" and not p.task.scorer.labels:
        return None
    y = np.rint(p.y[p.scored, 0]).astype(int)
    labels = p.task.plain_labels(decided[p.scored])[:, 0]
    shown = np.sort(pd.Series(y).value_counts().index[:MOST_CLASSES])
    counts = [[np.sum(labels[y == true] == label) for label in shown] for true in shown]
    classes = p.task.targets[0].classes
    names = [classes[k] if classes else str(k) for k in shown]
    return pd.DataFrame(counts, names, names)


def _worst(p: Predictions) -> list[dict[str, Any]]:
    """The scored rows where the blend is furthest from the target."""
    task, scored = p.task, p.scored
    blend = p.oof["blend"][scored]
    truth = task.by_output(p.y[scored])
    errors = np.abs(task.to_model(truth) - task.to_model(blend))
    if task.kind == "multiclass":
        errors *= truth  # only the true class's probability counts
    worst = []
    for i in np.argsort(-errors.max(1), kind="stable")[:WORST_ROWS]:
        row = scored[i]
        output = errors[i].argmax()
        column = 0 if task.kind == "multiclass" else output
        target = task.targets[column]
        value = p.y[row, column]
        label = target.classes[int(value)] if target.classes else f"{value:.10g}"
        predicted = blend[i, output]
        worst.append(
            {
                "id": p.ids[row],
                "fold": p.fold_names[p.fold[row]],
                "target": f"{target.name} = {label}" if len(task.targets) > 1 else label,
                "blend": 1 - predicted if task.kind == "binary" and not value else predicted,
            }
        )
    return worst


def _grouped(frames: list[pd.DataFrame], keys: list[str]) -> pd.api.typing.DataFrameGroupBy:
    return pd.concat(frames).groupby(keys, sort=False, dropna=False, as_index=False)


def _table(path: Path) -> pd.DataFrame:
    if not path.exists():
        return pd.DataFrame()
    names = dict.fromkeys(["column", "feature", "learner", "fold"], str)  # where NA is a name
    gaps = dict.fromkeys(["drift", "importance", "loss", "error"], ("", "nan"))
    return pd.read_csv(path, dtype=names, keep_default_na=False, na_values=gaps)


def _largest(table: pd.DataFrame, name: str, value: str) -> dict[str, float]:
    if table.empty:
        return {}
    return table.groupby(name)[value].mean().nlargest(MOST_COLUMNS).to_dict()
