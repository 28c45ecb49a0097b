"""Blend and decide for each fold without that fold's rows, so that the scores are honest."""

from dataclasses import replace

import numpy as np
import pandas as pd

from swapstack.ensemble.blend import Blend
from swapstack.ensemble.predictions import Predictions, take
from swapstack.task.decision import Decision


def splits(p: Predictions) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each fold, the rows to fit on and its own. A single fold is halved at random."""
    rows = p.scored
    part = p.fold[rows]
    if len(np.unique(part)) == 1:
        part = pd.util.hash_array(p.ids[rows].to_numpy(object)) % 2
    return [(rows[part != k], rows[part == k]) for k in np.unique(part)]


def blend_folds(p: Predictions, method: str) -> tuple[Blend, np.ndarray]:
    """The blend of all scored rows, which is for the test rows; and the out-of-fold blend."""
    final = Blend.fit(p, method, p.scored)
    oof = np.full((len(p.y), p.task.outputs), np.nan)
    for others, valid in splits(p):
        blend = Blend.fit(p, method, others) if method == "weights" else final
        oof[valid] = blend(p.task, take(p.oof, valid))
    return final, oof


def fit_decision(p: Predictions, oof: np.ndarray, rows: np.ndarray) -> Decision:
    return Decision.fit(p.task, p.y[rows], oof[rows], p.weight_of(rows))


def decide_folds(p: Predictions, oof: np.ndarray) -> np.ndarray:
    """What the metric scores: `oof` itself, or its labels by each fold's own decision."""
    if not p.task.needs_decision:
        return oof
    labels = np.zeros(p.y.shape, int)
    for others, valid in splits(p):
        labels[valid] = fit_decision(p, oof, others)(p.task, oof[valid])
    return labels


def score_so_far(p: Predictions, oof: np.ndarray) -> float:
    """The score that a run gives `oof`, decision included. Unfinished folds are NaN in `oof`."""
    oof = oof[: len(p.y)]  # without extra rows
    p = replace(p, fold=np.where(np.isnan(oof[:, 0]), -1, p.fold))
    return p.score(decide_folds(p, oof), p.scored)
