"""Cheap trials on training rows: what does a small LightGBM leave for others to explain?"""

import numpy as np

from swapstack.stages.standardise import tree_inputs
from swapstack.table.table import Table
from swapstack.task.labels import Labels

TRIAL_ROWS = 50_000
OUTPUTS = 3  # of a multiclass target, the commonest
ROUNDS = 40
TREES = {
    "num_leaves": 24,
    "learning_rate": 0.2,
    "max_bin": 63,
    "max_cat_to_onehot": 1000,
    "deterministic": True,
    "force_col_wise": True,
    "verbosity": -1,
}
WORTHWHILE = 0.05  # of the squared error


def trial_rows(labels: Labels, most: int = TRIAL_ROWS) -> np.ndarray:
    rows = np.random.default_rng(0).permutation(len(labels.y))
    return np.sort(rows[:most])


def residuals(table: Table, labels: Labels, rows: np.ndarray) -> np.ndarray:
    """The rows' main outcomes, less their predictions by trees grown on the other half of them."""
    import lightgbm as lgb  # slow to load, and many runs need no trial

    X = tree_inputs(table[rows])[0]
    levels = list(range(len(table.schema.levels)))
    errors = labels.main_outcomes[rows, :OUTPUTS]
    is_odd = np.unique(labels.inner[rows], return_inverse=True)[1] % 2 == 1
    for outcome in errors.T:
        dataset = lgb.Dataset(X, outcome.copy(), categorical_feature=levels, params=TREES)
        for half in (is_odd, ~is_odd):
            trees = lgb.train(TREES, dataset.subset(np.flatnonzero(~half).tolist()), ROUNDS)
            outcome[half] -= trees.predict(X[half])
    return errors


def adds_to_trees(predictions: np.ndarray, table: Table, labels: Labels) -> bool:
    """Whether cross-fitted predictions of all these rows, mixed in, would cut the trees' error."""
    main = np.argsort(-labels.prior, kind="stable")[:OUTPUTS]
    theirs = (labels.outcomes - labels.scale.apply(predictions))[:, main]
    trees = residuals(table, labels, np.arange(len(table)))
    mixed = [np.square(trees + w * (theirs - trees)).sum() for w in np.linspace(0, 1, 11)]
    return bool(min(mixed) < (1 - WORTHWHILE) * mixed[0])


def z_score(columns: np.ndarray, residuals: np.ndarray) -> float:
    """How clearly the columns `(rows, outputs)` go with the residuals, in standard errors."""
    products = ((columns - columns.mean(0)) * residuals).sum(1)
    return float(products.sum() / (np.linalg.norm(products) + 1e-9))
