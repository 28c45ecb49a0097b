"""`standard` on porto-narrow's own folds, against its best peer. Usage: porto.py FOLDER"""

import json
import sys
from pathlib import Path

import pandas as pd
from common import RUNS, header, row, run

from swapstack.data.target import Target
from swapstack.pipeline.metrics import gini, paired_gain

GINI = Target(task="binary", metric="gini")


def gain(y: pd.Series, ours: pd.Series, theirs: pd.Series) -> str:
    pair = (predicted.to_numpy()[:, None] for predicted in (ours, theirs))
    return "{:+.4f} ± {:.4f}".format(*paired_gain(GINI, y.to_numpy(), *pair))


def main(folder: Path) -> None:
    oof = run("porto", "--input", folder, "--folds", folder / "folds.csv")
    summary, y = json.loads((RUNS / "porto/summary.json").read_text()), oof["target"]
    peers = pd.read_csv(folder / "baselines_oof.csv.gz", index_col="id").loc[oof["id"]]
    best = max(peers, key=lambda name: gini(y.to_numpy(), peers[name].to_numpy()))
    print(f"The best peer is {best}. Seconds by stage: {summary['seconds']}\n")
    header("Model", "Gini", "Gain over the best peer", "Gain over `lightgbm`")
    for name, model in summary["models"].items():
        gains = (gain(y, oof[name], other) for other in (peers[best], oof["lightgbm"]))
        row(f"`{name}`", f"{model['score']:.4f}", *gains)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
