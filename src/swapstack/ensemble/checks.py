"""Checks on a member from elsewhere, for faults that would leave the score looking fine."""

from collections.abc import Mapping

import numpy as np

from swapstack.ensemble.predictions import Predictions
from swapstack.errors import InputError
from swapstack.task.task import Task

SAMPLE_ROWS, FEWEST_ROWS = 20_000, 20
MOST_SHIFT, MOST_STRETCH = 1.5, 3.0  # from out of fold to test, in standard deviations


def same_folds(source: object, ours: np.ndarray, theirs: np.ndarray) -> None:
    """The same rows must go together, whatever the folds are called."""
    pairs = np.unique((ours + 1) * (theirs.max() + 2) + theirs + 1)
    if not len(pairs) == len(np.unique(ours)) == len(np.unique(theirs)):
        raise InputError(
            f"{source} was made on other folds, so a blend with it would score too well. Make it "
            "again on these: `--folds RUN/oof.csv` takes a run's own."
        )


def same_targets(source: object, ours: np.ndarray, theirs: np.ndarray) -> None:
    if differ := np.sum(~np.isclose(ours, theirs, rtol=1e-5).all(1)):
        raise InputError(
            f"{source} has another target in {differ} rows, so it was made for other data or on "
            "another scale. Correct it, or leave it out."
        )


def usable(source: str, predictions: np.ndarray, task: Task, method: str) -> None:
    probabilities = task.kind != "regression" and method != "rank"
    low, high = predictions.min(initial=0), predictions.max(initial=0)
    if not np.isfinite([low, high]).all() or (probabilities and (low < 0 or high > 1 + 1e-6)):
        kind = "probability" if probabilities else "number"
        raise InputError(f"{source} must have a {kind} in every row. Correct it, or leave it out.")
    if (
        probabilities
        and task.kind == "multiclass"
        and (np.abs(predictions.sum(1) - 1) > 0.05).any()
    ):
        raise InputError(f"{source} must have probabilities that sum to 1 in every row.")


def check_members(p: Predictions, sources: Mapping[str, str], files: set[str]) -> None:
    """Check the members that `sources` names, against the target and the other sources' members.

    Those in `files` were not made by swapstack, so less is taken on trust.
    """
    random = np.random.default_rng(0)
    rows, test_rows = (random.permutation(r)[:SAMPLE_ROWS] for r in (p.scored, len(p.test_ids)))
    truth = p.task.by_output(p.y[rows])
    oof, test = ({n: own[n][r] for n in p.oof} for own, r in [(p.oof, rows), (p.test, test_rows)])
    unexplained = {name: 1 - _correlation(oof[name], truth) ** 2 for name in oof}
    enough = len(test_rows) >= FEWEST_ROWS
    drift = {name: _drift(oof[name], test[name], truth) for name in oof if enough}

    for name, source in sources.items():
        others = [other for other in oof if sources.get(other) != source]
        who = f"{name}, from {source},"
        if _leaks(
            p.task, unexplained[name], [unexplained[other] for other in others], name in files
        ):
            raise InputError(
                f"{who} predicts the target itself, so it has seen the labels. Give out-of-fold "
                "predictions, or leave it out."
            )
        if name in files and p.task.kind == "regression":
            low, high = np.quantile(truth, [0.001, 0.999], axis=0) + 0.1 * truth.std(0) * [
                [-1],
                [1],
            ]
            if ((middle := np.median(oof[name], axis=0)) < low).any() or (middle > high).any():
                raise InputError(
                    f"{who} is on another scale than the target: about {middle[0]:.4g} against "
                    f"{np.median(truth[:, 0]):.4g}. Undo its transform, such as a logarithm."
                )
        if not enough:
            continue
        # Test rows may differ from training rows, but then the other members move too.
        usual = [np.zeros(1), *(drift[other] for other in others[:10])]
        if all(np.abs(drift[name] - own).max() > (1 if others else 1.5) for own in usual):
            raise InputError(
                f"{who} has test predictions on another scale than its out-of-fold ones: mean "
                f"{_describe(test[name])} against {_describe(oof[name])}. Write both the same way."
            )
        peer = min(others, key=unexplained.__getitem__, default=name)
        if _correlation(oof[name], oof[peer]) - _correlation(test[name], test[peer]) > 0.6:
            raise InputError(
                f"{who} agrees with {peer} out of fold, but not on the test rows. Check that "
                "both have the right ids and the right class in their test files."
            )


def _leaks(task: Task, own: float, others: list[float], is_file: bool) -> bool:
    """From the share of the target that each member leaves unexplained. Some targets are easy."""
    nearly, hard = (1e-3, 0.01) if task.kind == "regression" else (0.05, 0.1)
    exact, alone = own < 1e-9, bool(others) and float(np.median(others)) > max(20 * own, hard)
    return exact or (alone and own < nearly) if is_file else exact and alone


def _drift(oof: np.ndarray, test: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """How far the test predictions have moved and stretched. Beyond 1 is too far."""
    floor = 0.1 * truth.std(0) + 1e-100  # a nearly constant member has no scale of its own
    clipped = [x.clip(*np.quantile(x, [0.01, 0.99], axis=0)) for x in (oof, test)]
    before, after = (np.maximum(x.std(0), floor) for x in clipped)
    shift = (clipped[1].mean(0) - clipped[0].mean(0)) / (MOST_SHIFT * before)
    return np.concatenate([shift, np.log(after / before) / np.log(MOST_STRETCH)])


def _correlation(a: np.ndarray, b: np.ndarray) -> float:
    a, b = a - a.mean(0), b - b.mean(0)
    return float(np.vdot(a, b) / (np.linalg.norm(a) * np.linalg.norm(b) or 1))


def _describe(predictions: np.ndarray) -> str:
    return f"{predictions[:, 0].mean():.4g} (sd {predictions[:, 0].std():.3g})"
