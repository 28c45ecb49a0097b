"""From each fold's scores to out-of-fold and test predictions, for the learners and the blend."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from swapstack.config.settings import BlendSettings
from swapstack.data.dataset import Dataset
from swapstack.data.folds import UNSEEN
from swapstack.data.target import Target
from swapstack.learners.base import Result, fold_scores
from swapstack.pipeline.blend import Blend

Results = Mapping[str, list[Result]]


@dataclass(frozen=True)
class Outcome:
    """Predictions are `(rows, outputs)` from `Target.link`, by model, with `blend` last."""

    oof: dict[str, np.ndarray]  # NaN for rows that no fold validates
    test: dict[str, np.ndarray]
    blends: dict[int, Blend]  # by fold
    seconds: dict[str, float]  # by stage


def fold_predictions(
    target: Target,
    results: Results,
    learners: Sequence[str],
    outside: Mapping[str, np.ndarray],
    fold: int,
) -> np.ndarray:
    """`(models, rows, outputs)`"""
    own = [target.link(fold_scores(results[name], fold)) for name in learners]
    return np.stack([*own, *outside.values()])


def cross_validate(
    dataset: Dataset,
    results: Results,
    learners: Sequence[str],
    outside: Mapping[str, np.ndarray],
    settings: BlendSettings,
) -> Outcome:
    """Each fold fits its own blend, on its training rows as the bags that held them out saw them.

    Fitting on the other folds' out-of-fold predictions would be usual, but those come from models
    that learnt from this fold's labels. Not so in time, where the earlier folds' predictions are
    clean, and alone show how well each model reaches into the future.
    """
    start, target, folds, rows = time.perf_counter(), dataset.target, dataset.folds, len(dataset.y)
    names, blends = [*learners, *outside, "blend"], {}
    stack_is_weighed = settings.method == "weights" and {"lightgbm", "dae_lightgbm"} <= {*learners}
    oof = np.full((len(names), rows, target.outputs), np.nan)
    test = np.zeros((len(names), len(dataset.test_ids), target.outputs))
    for k in range(len(folds)):
        models = fold_predictions(target, results, learners, outside, k)
        by_slices = not (folds.in_time and k)
        trial = models[:, :rows] if by_slices else oof[:-1]
        inner = np.flatnonzero((folds.slices[k] != UNSEEN) & ~np.isnan(trial).any((0, 2)))
        fit = partial(Blend.fit, trial[:, inner], dataset.y[inner], target, settings)
        blends[k] = fit()
        if by_slices and stack_is_weighed:
            # Slices underrate the stack: its trees learn to undo what dae_net took from the very
            # slice that judges them. So it gets at least the weight that the plain trees earned.
            earned = blends[k].weights[names.index("lightgbm")]
            blends[k] = fit([earned * (name == "dae_lightgbm") for name in names[:-1]])
        models = np.concatenate([models, blends[k](models)[None]])
        oof[:, folds.fold == k] = models[:, np.flatnonzero(folds.fold == k)]
        if k in folds.final:
            test += models[:, rows:] / len(folds.final)

    seconds = {name: sum(result.seconds for result in results[name]) for name in results}
    seconds["blend"] = time.perf_counter() - start
    return Outcome(
        dict(zip(names, oof, strict=True)), dict(zip(names, test, strict=True)), blends, seconds
    )
