"""`standard` on porto-narrow's own folds, against its best peer. Usage: porto.py FOLDER"""

import sys
from pathlib import Path

import pandas as pd
from common import RUNS, header, row, run

from swapstack import load
from swapstack.task.gain import paired_gain
from swapstack.task.task import Target, Task

GINI = Task(kind="binary", metric="gini", targets=[Target(name="target", classes=["0", "1"])])


def main(folder: Path) -> None:
    taken = run("porto", "--input", folder, "--folds", folder / "folds.csv")
    ours = load(RUNS / "porto")
    oof = ours.oof.set_index("id")
    peers = pd.read_csv(folder / "baselines_oof.csv.gz", index_col="id").loc[oof.index]
    y = oof[["target"]].to_numpy()
    best = max(peers, key=lambda name: GINI.score(y, peers[[name]].to_numpy()))
    print(f"{taken:.0f} seconds. The best peer is {best}.")
    header("Model", "Gini", "Gain over the best peer")
    for name, score in ours.scores["score"].items():
        gain = paired_gain(GINI, y, oof[[name]].to_numpy(), peers[[best]].to_numpy(), None)
        row(f"`{name}`", f"{score:.4f}", f"{gain.value:+.4f} ± {gain.margin:.4f}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
