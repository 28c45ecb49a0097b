"""AutoGluon's `best_quality` on one table of the arena. It prints the seconds that it took.

Usage: autogluon_peer.py FOLDER METRIC SECONDS SUBMISSION
"""

import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from autogluon.tabular import TabularPredictor

METRICS = {"rmse": "rmse", "auc": "roc_auc", "accuracy": "accuracy", "logloss": "log_loss"}


def main(folder: str, metric: str, seconds: str, submission: str) -> None:
    start = time.perf_counter()
    train, test = (
        pd.read_csv(Path(folder, f"{n}.csv.gz"), index_col="id") for n in ("train", "test")
    )
    with TemporaryDirectory() as models:
        kind = "regression" if metric == "rmse" else None
        predictor = TabularPredictor("target", kind, METRICS[metric], path=models, verbosity=1)
        # Dynamic stacking would spend a quarter of so short a limit on a trial fit.
        predictor.fit(
            train, presets="best_quality", time_limit=float(seconds), dynamic_stacking=False
        )
        if metric in ("rmse", "accuracy"):
            answers = predictor.predict(test)
        else:
            answers = predictor.predict_proba(test, as_multiclass=metric == "logloss")
    (answers if answers.ndim == 2 else answers.rename("target")).to_csv(submission)
    print(time.perf_counter() - start)


if __name__ == "__main__":
    main(*sys.argv[1:])
