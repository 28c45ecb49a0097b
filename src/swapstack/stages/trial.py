"""A cheap trial on training rows: what does a small LightGBM leave for a new column to explain?"""

import numpy as np

from swapstack.stages.standardise import tree_inputs
from swapstack.table.table import Table
from swapstack.task.labels import Labels

TRIAL_ROWS = 50_000
TREES = {"num_leaves": 24, "learning_rate": 0.2, "max_bin": 63, "verbosity": -1}
ROUNDS = 40


def trial_rows(labels: Labels) -> np.ndarray:
    rows = np.random.default_rng(0).permutation(len(labels.y))
    return np.sort(rows[:TRIAL_ROWS])


def residuals(table: Table, labels: Labels, rows: np.ndarray) -> np.ndarray:
    """The main outcomes of these rows, less their predictions by the other half of them."""
    import lightgbm as lgb  # slow to load, and many runs need no trial

    X = tree_inputs(table[rows])[0]
    errors = labels.main_outcomes[rows][:, :3].copy()
    is_odd = labels.inner[rows] % 2 == 1
    if is_odd.all() or not is_odd.any():
        return np.zeros_like(errors)
    settings = TREES | {"deterministic": True, "force_col_wise": True, "max_cat_to_onehot": 1000}
    for outcome in errors.T:
        dataset = lgb.Dataset(
            X,
            outcome.copy(),
            categorical_feature=list(range(table.codes.shape[1])),
            params=settings,
        )
        for half in (is_odd, ~is_odd):
            trees = lgb.train(settings, dataset.subset(np.flatnonzero(~half).tolist()), ROUNDS)
            outcome[half] -= trees.predict(X[half])
    return errors


def z_score(columns: np.ndarray, residuals: np.ndarray) -> float:
    """How clearly the columns `(rows, outputs)` go with the residuals, in standard errors."""
    products = ((columns - columns.mean(0)) * residuals).sum(1)
    return float(products.sum() / (np.linalg.norm(products) + 1e-9))
