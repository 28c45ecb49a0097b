"""report.html: one page that shows how a run went."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from swapstack import files
from swapstack.ensemble.predictions import Predictions
from swapstack.report.page import render
from swapstack.report.plots import Chart, Line, chart
from swapstack.task.decision import Decision
from swapstack.task.gain import paired_gain

TEMPLATE = Path(__file__).parent / "templates" / "report.html"
MOST_MODELS, MOST_CLASSES, MOST_COLUMNS, WORST_ROWS = 7, 12, 15, 10
MOST_ROWS, MOST_POINTS = 100_000, 2000  # to draw from, and to draw


def write_report(
    folder: Path,
    name: str,
    summary: Mapping[str, Any],
    p: Predictions,
    decided: Mapping[str, np.ndarray],
    decision: Decision,
) -> None:
    """`decided` is what each model was scored on. The folder's CSV files add their sections."""
    task, scored = p.task, p.scored
    scores = pd.Series({m: summary["models"][m]["score"] for m in summary["weights"]}, dtype=float)
    best = scores.sort_values(ascending=not task.higher_is_better).index[0]
    gain = None
    if len(scores) > 1:
        gain = paired_gain(
            task, p.y[scored], decided["blend"][scored], decided[best][scored], p.weight_of(scored)
        )

    rows = np.random.default_rng(0).permutation(scored)[:MOST_ROWS]
    heaviest = sorted(summary["weights"], key=lambda m: -summary["weights"][m])[:MOST_MODELS]
    oof = {model: own[rows] for model, own in p.oof.items() if model in (*heaviest, "blend")}
    # Without the classes' own means, which every model gets right.
    centred = pd.DataFrame({m: (own - own.mean(0)).ravel() for m, own in oof.items()})
    drift, importance, curves, reconstruction = (
        _table(folder / f"{stem}.csv")
        for stem in ("drift", "importance", "curves", "reconstruction")
    )
    page = render(
        TEMPLATE,
        name=name,
        summary=summary,
        p=p,
        best=best,
        gain=gain,
        decision=decision,
        fit=(_residuals if task.kind == "regression" else _probabilities)(p, rows, oof),
        confusion=_confusion(p, decided["blend"]),
        worst=_worst(p),
        correlations=centred.corr(),
        drift=_largest(drift, "column", "drift"),
        importance={
            m: _largest(own, "feature", "importance") for m, own in _by(importance, "learner")
        },
        curves={m: _learning(own) for m, own in _by(curves, "learner")},
        reconstruction=_largest(reconstruction, "column", "error"),
    )
    files.write(folder / "report.html", page)


def _residuals(p: Predictions, rows: np.ndarray, oof: Mapping[str, np.ndarray]) -> dict[str, Chart]:
    y, blend = p.task.to_model(p.y[rows, 0]), p.task.to_model(oof["blend"][:, 0])
    unit = p.task.targets[0].name
    unit = unit if np.array_equal(y, p.y[rows, 0]) else f"log(1 + {unit})"
    low, high = np.quantile(y - blend, [0.001, 0.999])
    counts, edges = np.histogram(y - blend, np.linspace(low, high, 41))
    dots = {"rows": (blend[:MOST_POINTS], y[:MOST_POINTS])}
    steps = {"rows": (np.repeat(edges, 2), np.pad(np.repeat(counts, 2), 1))}
    return {
        "Predictions against the target": chart(
            dots, "the blend's prediction", unit, diagonal=True, dots=True
        ),
        "Residuals": chart(steps, f"{unit} less prediction", "rows"),
    }


def _probabilities(
    p: Predictions, rows: np.ndarray, oof: Mapping[str, np.ndarray]
) -> dict[str, Chart]:
    """A line for each model; or, with several outputs, the blend's for the commonest."""
    truth, names = p.task.by_output(p.y[rows]), p.task.columns("")
    lines = {model: (truth[:, 0], own[:, 0]) for model, own in oof.items()}
    if p.task.outputs > 1:
        commonest = np.argsort(-truth.sum(0))[:MOST_MODELS]
        lines = {names[k][1:]: (truth[:, k], oof["blend"][:, k]) for k in commonest}
    gains, calibration, share = dict[str, Line](), dict[str, Line](), np.linspace(0, 1, 101)
    for name, (positive, predicted) in lines.items():
        order = np.argsort(-predicted)
        found = np.append(0, positive[order].cumsum()) / max(positive.sum(), 1)
        gains[name] = share, found[np.rint(share * len(rows)).astype(int)]
        bins = np.array_split(order, min(10, len(rows)))
        calibration[name] = tuple(
            np.array([x[b].mean() for b in bins]) for x in (predicted, positive)
        )  # type: ignore[assignment]
    return {
        "Calibration": chart(
            calibration,
            "predicted probability, by tenth of the rows",
            "share of positives",
            diagonal=True,
        ),
        "Gain curves": chart(
            gains, "share of rows, likeliest first", "share of positives found", diagonal=True
        ),
    }


def _confusion(p: Predictions, decided: np.ndarray) -> pd.DataFrame | None:
    """Rows by true and predicted label, for the first target's commonest labels."""
    if p.task.kind != "multiclass" and not p.task.scorer.labels:
        return None
    y, labels = np.rint(p.y[p.scored, 0]).astype(int), p.task.plain_labels(decided[p.scored])[:, 0]
    shown = np.sort(pd.Series(y).value_counts().index[:MOST_CLASSES])
    counts = [[np.sum(labels[y == true] == label) for label in shown] for true in shown]
    classes = p.task.targets[0].classes
    names = [classes[k] if classes else str(k) for k in shown]
    return pd.DataFrame(counts, names, names)


def _worst(p: Predictions) -> list[dict[str, Any]]:
    """The scored rows where the blend is furthest from the target."""
    task, y, blend = p.task, p.y[p.scored], p.oof["blend"][p.scored]
    truth = task.by_output(y)
    errors = np.abs(task.to_model(truth) - task.to_model(blend))
    errors = errors * truth if task.kind == "multiclass" else errors
    worst = []
    for i in np.argsort(-errors.max(1), kind="stable")[:WORST_ROWS]:
        row, output = p.scored[i], errors[i].argmax()
        column = 0 if task.kind == "multiclass" else output
        target, value, predicted = task.targets[column], y[i, column], blend[i, output]
        label = target.classes[int(value)] if target.classes else f"{value:.10g}"
        worst.append(
            {
                "id": p.ids[row],
                "fold": p.fold_names[p.fold[row]],
                "target": f"{target.name} = {label}" if len(task.targets) > 1 else label,
                "blend": 1 - predicted if task.kind == "binary" and not value else predicted,
            }
        )
    return worst


def _learning(curves: pd.DataFrame) -> Chart:
    lines = {}
    for fold, curve in _by(curves, "fold"):
        shown = curve.iloc[:: len(curve) // 150 + 1]
        lines[fold] = shown["step"].to_numpy(float), shown["loss"].to_numpy(float)
    return chart(lines, "round or epoch", "loss", size=(295, 190))


def _table(path: Path) -> pd.DataFrame:
    if not path.exists():
        return pd.DataFrame()
    names = dict.fromkeys(["column", "feature", "learner", "fold"], str)  # where NA is a name
    gaps = dict.fromkeys(["drift", "importance", "loss", "error"], ("", "nan"))
    return pd.read_csv(path, dtype=names, keep_default_na=False, na_values=gaps)


def _by(table: pd.DataFrame, column: str) -> list[tuple[Any, pd.DataFrame]]:
    return list(table.groupby(column, sort=False)) if len(table) else []


def _largest(table: pd.DataFrame, name: str, value: str) -> dict[str, float]:
    return table.groupby(name)[value].mean().nlargest(MOST_COLUMNS).to_dict() if len(table) else {}
