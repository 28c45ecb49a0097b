"""`init` and `standard` against default LightGBM and CatBoost, on the same rows and folds.

The peers get the columns that `init` keeps, as they stand in the file, and free text or compound
codes as categories.
"""

from argparse import ArgumentParser
from pathlib import Path

import catboost
import lightgbm
import numpy as np
import pandas as pd
from common import RUNS, header, row, run, swapstack

from swapstack.config.load import Options, load
from swapstack.config.settings import Config
from swapstack.data.dataset import Dataset, find, load_dataset, read_rows
from swapstack.pipeline.metrics import paired_gain, score

INIT = {
    "adult": ["--target", "incomes"],
    "house-prices": ["--metric", "rmsle"],
    "spaceship-titanic": [],
    "diabetes130": ["--target", "readmitted"],
}


def plain_columns(config: Config, dataset: Dataset) -> pd.DataFrame:
    roles = dataset.table.schema.roles
    frame = read_rows(find(config, config.train), config)[list(roles)]
    for name, role in roles.items():
        if role not in ("numeric", "ordinal") or frame[name].dtype == "category":
            frame[name] = pd.Categorical(pd.factorize(frame[name])[0] + 1)
    return frame.set_axis(range(len(roles)), axis=1)


def peer_oof(library: str, frame: pd.DataFrame, dataset: Dataset, folds: int) -> np.ndarray:
    regression, fold = dataset.target.task == "regression", dataset.folds.fold
    if library == "LightGBM":
        model = (lightgbm.LGBMRegressor if regression else lightgbm.LGBMClassifier)(verbose=-1)
    else:
        kind = catboost.CatBoostRegressor if regression else catboost.CatBoostClassifier
        levels = list(frame.select_dtypes("category"))
        model = kind(cat_features=levels, verbose=False, allow_writing_files=False)
    oof = np.empty((len(frame), dataset.target.outputs))
    for k in range(folds):
        model.fit(frame[fold != k], dataset.y[fold != k])
        predicted = (model.predict if regression else model.predict_proba)(frame[fold == k])
        oof[fold == k] = predicted.reshape(len(predicted), -1)[:, -oof.shape[1] :]
    return oof[fold < folds]


def compare(folder: Path, folds: int) -> None:
    name, file = folder.name, RUNS / f"{folder.name}.toml"
    swapstack("init", folder, "--competition", file, *INIT.get(name, []))
    config = load(Options(competition=file))
    dataset = load_dataset(config)
    target, frame, rows = dataset.target, plain_columns(config, dataset), dataset.folds.fold < folds
    ours = target.from_user(run(name, "--competition", file)[target.columns("blend")].to_numpy())
    y, ours, cells = dataset.y[rows], ours[rows], []
    for library in ("LightGBM", "CatBoost"):
        if not (kept := RUNS / f"{name}-{library}-{folds}.npy").exists():  # CatBoost is slow
            np.save(kept, peer_oof(library, frame, dataset, folds))
        gain, margin = paired_gain(target, y, ours, theirs := np.load(kept))
        cells += [f"{score(target, y, theirs):.4f}", f"{gain:+.4f} ± {margin:.4f}"]
    row(name, config.metric, f"{score(target, y, ours):.4f}", *cells)


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds a folder for each competition")
    parser.add_argument("names", nargs="*", default=list(INIT))
    parser.add_argument("--folds", type=int, default=5, help="compare on the first few alone")
    args = parser.parse_args()
    header("Data", "Metric", "Blend", "LightGBM", "Our gain", "CatBoost", "Our gain")
    for name in args.names:
        compare(args.data / name, args.folds)
