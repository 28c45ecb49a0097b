"""`init` and `standard` against default LightGBM and CatBoost, on the same rows and folds.

The peers get the numbers and levels of swapstack's own table.
"""

from argparse import ArgumentParser
from pathlib import Path

import catboost
import lightgbm
import numpy as np
import pandas as pd
from common import RUNS, header, row, run, swapstack

from swapstack.config.load import Options, load
from swapstack.guess.complete import read_competition
from swapstack.runs.answers import read_predictions
from swapstack.table.dataset import Dataset
from swapstack.task.gain import paired_gain

INIT = {
    "adult": ["--target", "incomes", "--positive", ">50K"],
    "house-prices": ["--metric", "rmsle"],
    "spaceship-titanic": [],
    "diabetes130": ["--target", "readmitted"],
}


def peer_oof(library: str, dataset: Dataset) -> np.ndarray:
    task, fold, table = dataset.task, dataset.folds.fold, dataset.table[: len(dataset.y)]
    levels = [pd.Categorical(codes + 1) for codes in table.codes.T]
    frame = pd.DataFrame(dict(enumerate([*levels, *table.numbers.T])))
    regression, y = task.kind == "regression", task.to_model(dataset.y)[:, 0]
    if library == "LightGBM":
        model = (lightgbm.LGBMRegressor if regression else lightgbm.LGBMClassifier)(verbose=-1)
    else:
        kind = catboost.CatBoostRegressor if regression else catboost.CatBoostClassifier
        model = kind(cat_features=[*range(len(levels))], verbose=False, allow_writing_files=False)
    oof = np.empty((len(frame), task.outputs))
    for k in np.unique(fold):
        model.fit(frame[fold != k], y[fold != k])
        predicted = (model.predict if regression else model.predict_proba)(frame[fold == k])
        oof[fold == k] = predicted.reshape(len(predicted), -1)[:, -task.outputs :]
    return task.from_model(oof)


def compare(folder: Path, peers: list[str]) -> None:
    name, file = folder.name, RUNS / f"{folder.name}.toml"
    swapstack("init", folder, "--competition", file, *INIT.get(name, []))
    # Only out-of-fold scores are needed, so the model of all rows is left out.
    run(name, "--competition", file, "--set", "refit=false")
    _, dataset = read_competition(load(Options(competition=file)))
    task, y = dataset.task, dataset.y
    ours, cells = read_predictions(RUNS / name).oof["blend"], []
    for library in peers:
        if not (kept := RUNS / f"{name}-{library}.npy").exists():
            np.save(kept, peer_oof(library, dataset))
        gain = paired_gain(task, y, ours, theirs := np.load(kept))
        cells += [f"{task.score(y, theirs):.4f}", f"{gain.value:+.4f} ± {gain.margin:.4f}"]
    row(name, task.metric, f"{task.score(y, ours):.4f}", *cells)


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds a folder for each competition")
    parser.add_argument("names", nargs="*", default=list(INIT))
    parser.add_argument("--catboost", action="store_true", help="hours, on diabetes130")
    args = parser.parse_args()
    peers = ["LightGBM", "CatBoost"][: 1 + args.catboost]
    header("Data", "Metric", "Blend", *(x for peer in peers for x in (peer, "Our gain")))
    for name in args.names:
        compare(args.data / name, peers)
