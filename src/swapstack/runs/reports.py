"""What the estimators report of their training, as the tables that the report is made from."""

import numpy as np
import pandas as pd

from swapstack.runs.jobs import ALL_ROWS, Job
from swapstack.runs.store import Arrays


class Reports:
    def __init__(self) -> None:
        self.curves: list[pd.DataFrame] = []
        self.importance: list[pd.DataFrame] = []
        self.errors: list[pd.DataFrame] = []

    def add(self, job: Job, arrays: Arrays) -> None:
        name = job.step.name
        if "curve" in arrays and (job.fold is not ALL_ROWS or job.step.is_stage):
            steps = np.arange(len(arrays["curve"])) + 1
            curve = {"learner": name, "fold": job.fold, "step": steps, "loss": arrays["curve"]}
            self.curves.append(pd.DataFrame(curve).astype({"fold": "Int64"}))
        if "importance" in arrays:
            gains = {"feature": arrays["features"], "importance": arrays["importance"]}
            self.importance.append(pd.DataFrame({"learner": name} | gains))
        if "errors" in arrays:
            errors = {"column": arrays["features"], "error": arrays["errors"]}
            self.errors.append(pd.DataFrame(errors))

    def tables(self) -> dict[str, pd.DataFrame]:
        """By file name, with the repeats of seeds, variants and targets put together."""
        tables = {}
        if self.curves:
            tables["curves.csv"] = _grouped(self.curves, ["learner", "fold", "step"]).mean()
        if self.errors:
            tables["reconstruction.csv"] = _grouped(self.errors, ["column"]).mean()
        if self.importance:
            table = _grouped(self.importance, ["learner", "feature"]).sum()
            totals = table.groupby("learner")["importance"].transform("sum")
            table["importance"] /= totals.clip(1e-30)
            tables["importance.csv"] = table
        return tables


def _grouped(frames: list[pd.DataFrame], keys: list[str]) -> pd.api.typing.DataFrameGroupBy:
    return pd.concat(frames).groupby(keys, sort=False, dropna=False, as_index=False)
