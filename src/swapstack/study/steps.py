"""What is measured on the test samples of one fit. A figure that is undefined there is NaN."""

import warnings

import numpy as np
import pandas as pd
from scipy.stats import wasserstein_distance
from threadpoolctl import threadpool_limits

from swapstack.study.holdout import as_rows
from swapstack.study.model import Fit

UMAP_POINTS = 2000
MIN_PAIRS = 20  # a correlation needs this many rows in which both variables are observed


def reconstruction(fit: Fit) -> dict[str, np.ndarray]:
    """By variable: the mean absolute error of observed cells, and the mask's balanced accuracy."""
    split, (cells, mask) = fit.split, fit.rebuilt()
    observed, errors = split.observed[split.test], np.abs(cells - split.cells[split.test])
    categorical = [kind == "categorical" for kind in split.samples.kinds.values()]
    errors[:, categorical] = errors[:, categorical] > 0.5  # wrong levels are all equally far
    accuracy = np.full(cells.shape[1], np.nan)
    if mask is not None:
        accuracy = (_mean(mask, observed) + _mean(~mask, ~observed)) / 2
    return {"error": _mean(errors, observed), "mask_accuracy": accuracy}


def umap(fit: Fit) -> dict[str, np.ndarray]:
    """The test samples' latents in two dimensions, and what to colour them by."""
    from umap import UMAP  # an extra, and slow to import

    split, rows = fit.split, fit.split.test[:UMAP_POINTS]
    layout = UMAP(min(15, len(rows) - 1), init="pca", random_state=split.seed, n_jobs=1)
    # UMAP would leave OpenMP with a thread for each core, whatever the user has set.
    with threadpool_limits(1), warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)  # of an option that older versions lack
        points = layout.fit_transform(fit.latent()[rows])
    return {
        "points": points,
        "outcome": next(iter(split.samples.outcomes.values())).y[rows],
        "missing_rate": 1 - split.observed[rows].mean((1, 2)),
    }


def synthetic(fit: Fit) -> dict[str, np.ndarray]:
    """By variable, how far drawn samples are from real ones.

    The gap in class ratios is the share of cells that would have to change their level.
    """
    drawn, real = _drawn_and_real(fit)
    distance, ratios = np.full((2, real.shape[1]), np.nan)
    for i, variable in enumerate(fit.split.variables):
        ours, theirs = drawn[i].dropna(), real[i].dropna()
        if ours.empty or theirs.empty:
            continue
        if variable.kind == "continuous":
            distance[i] = wasserstein_distance(ours, theirs)
        else:
            shares = [cells.value_counts(normalize=True) for cells in (ours, theirs)]
            ratios[i] = shares[0].sub(shares[1], fill_value=0).abs().sum() / 2
    rates = (drawn.isna().mean() - real.isna().mean()).abs().to_numpy()
    return {"wasserstein": distance, "class_ratio_gap": ratios, "missing_rate_gap": rates}


def correlations(fit: Fit) -> dict[str, np.ndarray]:
    """The correlations of drawn samples less those of real ones, `(variables, variables)`."""
    drawn, real = (rows.corr(min_periods=MIN_PAIRS).to_numpy() for rows in _drawn_and_real(fit))
    ordered = np.array([kind != "categorical" for kind in fit.split.samples.kinds.values()])
    meaningful = np.outer(ordered, ordered) & ~np.eye(len(ordered), dtype=bool)
    return {"difference": np.where(meaningful, drawn - real, np.nan)}


def _drawn_and_real(fit: Fit) -> list[pd.DataFrame]:
    return [
        pd.DataFrame(as_rows(cells)) for cells in (fit.drawn(), fit.split.cells[fit.split.test])
    ]


def _mean(cells: np.ndarray, where: np.ndarray) -> np.ndarray:
    count = where.sum((0, 2))
    return np.sum(cells, (0, 2), float, where=where) / np.where(count, count, np.nan)
