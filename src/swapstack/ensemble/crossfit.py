"""Blend and decide for each fold without that fold's rows, so that the scores are honest."""

from dataclasses import replace

import numpy as np

from swapstack.ensemble.blend import Blend
from swapstack.ensemble.predictions import Predictions, take
from swapstack.task.decision import Decision


def blend_folds(p: Predictions, method: str) -> tuple[Blend, np.ndarray]:
    """The blend of all scored rows, which is for the test rows; and the out-of-fold blend."""
    final = Blend.fit(p.task, method, p.oof, p.y, p.weight, p.scored)
    oof = np.full((len(p.y), p.task.outputs), np.nan)
    for k in range(len(p.fold_names)):
        blend = final
        if method == "weights":
            blend = Blend.fit(p.task, method, p.oof, p.y, p.weight, p.fit_rows(k))
        valid = p.valid_rows(k)
        oof[valid] = blend(p.task, take(p.oof, valid))
    return final, oof


def fit_decision(p: Predictions, oof: np.ndarray, rows: np.ndarray) -> Decision:
    return Decision.fit(p.task, p.y[rows], oof[rows], p.weight_of(rows))


def decide_folds(p: Predictions, oof: np.ndarray) -> np.ndarray:
    """What the metric scores: `oof` itself, or its labels by each fold's own decision."""
    if not p.task.needs_decision:
        return oof
    labels = np.zeros(p.y.shape, int)
    for k in range(len(p.fold_names)):
        valid = p.valid_rows(k)
        labels[valid] = fit_decision(p, oof, p.fit_rows(k))(p.task, oof[valid])
    return labels


def score_so_far(p: Predictions, oof: np.ndarray) -> float:
    """The score that a run gives `oof`, decision included. Unfinished folds are NaN in `oof`."""
    oof = oof[: len(p.y)]  # without extra rows
    p = replace(p, fold=np.where(np.isnan(oof[:, 0]), -1, p.fold))
    only_one = len(np.unique(p.fold[p.scored])) == 1
    if only_one and len(p.fold_names) > 1 and p.task.needs_decision:
        # No other fold can fit its decision yet, and a threshold of 0.5 may say nothing.
        return p.score(fit_decision(p, oof, p.scored)(p.task, np.nan_to_num(oof)), p.scored)
    return p.score(decide_folds(p, oof), p.scored)
