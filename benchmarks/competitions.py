"""Six Kaggle competitions: `init`, then `run`, with no line edited, and each score's place.

Where there is an answers.csv.gz, the score is on the test rows. It only reports.
"""

from argparse import ArgumentParser
from pathlib import Path

import pandas as pd
from common import RUNS, gain, header, kept, row, run, swapstack
from sklearn import metrics

from swapstack import load

METRICS = {
    "loan": "auc",
    "abalone": "rmsle",
    "churn": "auc",
    "bike": "rmsle",
    "walmart": "mae",
    "tweets": "accuracy",
}
FUNCTIONS = {
    "rmsle": metrics.root_mean_squared_log_error,
    "mae": metrics.mean_absolute_error,
    "accuracy": metrics.accuracy_score,
}


class Competition:
    def __init__(self, data: Path, name: str, preset: str) -> None:
        self.folder, self.name, self.metric = data / name, name, METRICS[name]
        self.board = data / "leaderboards" / f"{name}.csv.gz"
        self.run = f"{name}-{preset}"
        self.digits = 0 if self.metric == "mae" else 4

        file = RUNS / f"{name}.toml"
        init = ["init", self.folder, "--metric", self.metric, "--competition", file]
        if (self.folder / "original.csv.gz").exists():
            init += ["--set", f"extra=['{self.folder / 'original.csv.gz'}']"]
        self.seconds = kept(f"{name}-init", lambda: swapstack(*init)[0])
        self.seconds += run(self.run, "--competition", file, "--preset", preset)
        self.scores = load(RUNS / self.run).scores["score"]

    def score(self) -> tuple[float, str]:
        if not (self.folder / "answers.csv.gz").exists():
            return self.scores["blend"], "out of fold"
        answers = pd.read_csv(self.folder / "answers.csv.gz", index_col=0).iloc[:, 0]
        ours = pd.read_csv(RUNS / f"{self.run}.csv", index_col=0).iloc[:, 0]
        return FUNCTIONS[self.metric](answers, ours[answers.index]), "test"

    def error(self, score: pd.Series | float) -> pd.Series | float:
        return 1 - score if self.metric in ("auc", "accuracy") else score

    def place(self, score: float) -> str:
        if not self.board.exists():
            return "no board"
        others = pd.read_csv(self.board)["score"]
        return f"{1 + (self.error(others) < self.error(score)).sum():,} of {len(others):,}"

    def cells(self) -> list[str]:
        score, rows = self.score()
        errors = self.error(self.scores.drop("blend"))
        best = errors.idxmin()
        return [
            *(self.name, self.metric, rows, f"{score:,.{self.digits}f}", self.place(score)),
            f"{self.seconds:.0f}",
            *(f"{errors[name] / errors['lightgbm']:.2f}" for name in ("embedding", "dae_net")),
            f"{gain(self.run, f'{self.run}:{best}', self.digits)} (`{best}`)",
        ]


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds a folder for each, and leaderboards")
    parser.add_argument("names", nargs="*", default=list(METRICS))
    parser.add_argument("--preset", default="standard")
    args = parser.parse_args()
    ratios = ["`embedding`", "`dae_net`", "Blend over its best member"]
    header("Competition", "Metric", "Rows", "Score", "Place", "Seconds", *ratios)
    for name in args.names:
        row(*Competition(args.data.resolve(), name, args.preset).cells())
