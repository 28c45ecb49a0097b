"""Eleven tables with published results: `init`, then `run`, with no line edited.

The test labels in answers.csv.gz only report. The ablation is judged out of fold.
"""

import os
import subprocess
from argparse import ArgumentParser
from pathlib import Path

import numpy as np
import pandas as pd
from common import RUNS, gain, header, kept, row, run, swapstack
from scipy.stats import gmean
from sklearn import metrics

from swapstack import load

STEPS = ["standard", "quick", "ablation", "autogluon"]
ABLATED = ["gesture", "california", "protein", "otto"]
LEARNERS = ["dae_net", "dae_lightgbm"]


class Table:
    def __init__(self, folder: Path, metric: str, reference: float) -> None:
        self.folder, self.name, self.metric = folder, folder.name, metric
        self.reference = reference
        self.answers = pd.read_csv(folder / "answers.csv.gz", index_col="id")["target"]
        self.digits = 0 if reference > 1000 else 3 if reference > 1 else 4

    def run(self, suffix: str, *options: str) -> float:
        """The seconds of `init` and `run` together."""
        file = RUNS / f"{self.name}.toml"
        init = ["init", self.folder, "--target", "target", "--metric", self.metric]
        first = kept(f"{self.name}-init", lambda: swapstack(*init, "--competition", file)[0])
        return first + run(f"{self.name}-{suffix}", "--competition", file, *options)

    def score(self, suffix: str) -> float:
        """Of the file RUNS/NAME-suffix.csv, in the form of a submission."""
        found = pd.read_csv(RUNS / f"{self.name}-{suffix}.csv", index_col="id").loc[
            self.answers.index
        ]
        if self.metric == "logloss":
            return metrics.log_loss(self.answers, found[sorted(found)])
        function = {
            "rmse": metrics.root_mean_squared_error,
            "auc": metrics.roc_auc_score,
            "accuracy": metrics.accuracy_score,
        }[self.metric]
        return function(self.answers, found["target"])

    def error(self, score: float) -> float:
        return 1 - score if self.metric in ("auc", "accuracy") else score

    def ratio(self, score: float, other: float) -> float:
        return self.error(score) / self.error(other)

    def show(self, score: float) -> str:
        return f"{score:,.{self.digits}f}"


def standard(tables: list[Table]) -> None:
    header(
        "Table",
        "Metric",
        "Reference",
        "`standard`",
        "Error ratio",
        "Seconds",
        "`dae_lightgbm` over `lightgbm`",
    )
    ratios, total = [], 0.0
    for table in tables:
        total += (taken := table.run("standard"))
        ratios.append(table.ratio(score := table.score("standard"), table.reference))
        pair = (f"{table.name}-standard:{name}" for name in ("dae_lightgbm", "lightgbm"))
        scores = table.show(table.reference), table.show(score)
        row(
            table.name,
            table.metric,
            *scores,
            f"{ratios[-1]:.3f}",
            f"{taken:.0f}",
            gain(*pair, table.digits),
        )
    row("all", "", "", "", f"{gmean(ratios):.3f}", f"{total:.0f}", "")


def quick(tables: list[Table]) -> None:
    header("Table", "`quick`", "Error over `standard`'s", "Seconds", "Share of `standard`'s")
    ratios, times = [], []
    for table in tables:
        times.append((table.run("quick", "--preset", "quick"), table.run("standard")))
        ratios.append(table.ratio(score := table.score("quick"), table.score("standard")))
        row(
            table.name,
            table.show(score),
            f"{ratios[-1]:.3f}",
            f"{times[-1][0]:.0f}",
            f"{times[-1][0] / times[-1][1]:.2f}",
        )
    fast, slow = np.sum(times, axis=0)
    row("all", "", f"{gmean(ratios):.3f}", f"{fast:.0f}", f"{fast / slow:.2f}")


def ablation(tables: list[Table]) -> None:
    header("Table", "Learner", "Untrained", "Trained", "Gain", "Less error")
    # Only out-of-fold scores are needed, so the model of all rows is left out.
    settings = ["dae.epochs=0", f"learners={LEARNERS}", "refit=false"]
    for table in (table for table in tables if table.name in ABLATED):
        table.run("standard")
        table.run("untrained", *(word for setting in settings for word in ("--set", setting)))
        for name in LEARNERS:
            runs = [f"{table.name}-{suffix}" for suffix in ("untrained", "standard")]
            before, after = (load(RUNS / own).scores.loc[name, "score"] for own in runs)
            better = gain(f"{runs[1]}:{name}", f"{runs[0]}:{name}", table.digits)
            less = f"{1 - table.ratio(after, before):.1%}"
            row(table.name, f"`{name}`", table.show(before), table.show(after), better, less)


def autogluon(tables: list[Table]) -> None:
    header("Table", "`standard`", "Seconds", "AutoGluon", "Seconds", "Our error over its")
    script = [os.environ["AUTOGLUON_PYTHON"], Path(__file__).with_name("autogluon_peer.py")]
    for table in tables:
        ours, output = table.run("standard"), RUNS / f"{table.name}-autogluon.csv"
        command = [*script, table.folder, table.metric, str(2 * ours), output]
        theirs = kept(output.stem, lambda c=command: float(subprocess.check_output(c).split()[-1]))
        scores = table.score("standard"), table.score("autogluon")
        row(
            table.name,
            table.show(scores[0]),
            f"{ours:.0f}",
            table.show(scores[1]),
            f"{theirs:.0f}",
            f"{table.ratio(*scores):.3f}",
        )


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("arena", type=Path, help="holds references.csv and a folder for each table")
    parser.add_argument("--tables", nargs="+", help="default: all")
    parser.add_argument("--steps", nargs="+", choices=STEPS, default=STEPS)
    args = parser.parse_args()
    references = pd.read_csv(args.arena / "references.csv", index_col="name").sort_index()
    chosen = references.loc[args.tables or references.index].itertuples()
    tables = [Table(args.arena / own.Index, own.metric, own.reference) for own in chosen]
    for step in args.steps:
        globals()[step](tables)
