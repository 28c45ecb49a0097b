"""Checks on predictions from elsewhere, for faults that would leave the score looking fine.

Beyond the exact checks there is one measure: the gap between two columns, in standard deviations.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from swapstack.ensemble.predictions import Predictions
from swapstack.errors import InputError
from swapstack.task.task import Task

SAMPLE_ROWS = 20_000
FEWEST_TEST_ROWS = 20
NEGLIGIBLE = 0.1  # of the target's standard deviation
MOVED = 1.45  # from out of fold to test: a shift of 1.5, or a threefold spread, is beyond it
UNRELATED = 1.1  # between two standardised members: what losing 0.6 of correlation adds
NEAR = {"regression": 0.03, "binary": 0.15, "multiclass": 0.15}  # to the target
ALONE = 3  # a gap stands out if the other sources' gaps differ from it by this factor


@dataclass(frozen=True)
class Member:
    """One member's predictions for a sample of the rows."""

    name: str
    source: str
    oof: np.ndarray
    test: np.ndarray
    error: float  # the gap to the target, whatever its scale
    move: float  # the gap between the distributions of `oof` and `test`

    def __str__(self) -> str:
        return f"{self.name}, from {self.source},"


def check_sources(
    runs: Sequence[Predictions], teammates: Sequence[Predictions], method: str
) -> None:
    """All have the first run's order of rows. Learners that were just trained have no `source`."""
    base = runs[0]
    sources = [*runs, *teammates]
    for source in sources:
        if source.source:
            same_folds(source, base)
            same_targets(source, base)
            for name in source.oof:
                where = f"{name}, from {source.source},"
                usable(where, source.oof[name][base.scored], base.task, method)
                usable(f"The test file of {where}", source.test[name], base.task, method)
    if len(sources) == 1:
        return

    truth, members = _sample(sources)
    outside = {name for source in teammates for name in source.oof}
    for member in members:
        others = [other for other in members if other.source != member.source]
        if member.name in outside:
            _check_leak(member, others, base.task)
        if member.name in outside and base.task.kind == "regression":
            _check_range(member, truth)
        if member.source and len(member.test) >= FEWEST_TEST_ROWS:
            _check_move(member, others)
            _check_agreement(member, others)


def same_folds(theirs: Predictions, ours: Predictions) -> None:
    """The same rows must go together, whatever the folds are called."""
    pairs = np.unique((ours.fold + 1) * (theirs.fold.max() + 2) + theirs.fold + 1)
    if not len(pairs) == len(np.unique(ours.fold)) == len(np.unique(theirs.fold)):
        raise InputError(
            f"{theirs.source} was made on other folds, so a blend with it would score too well. "
            "Make it again on these: `--folds RUN/oof.csv` takes a run's own."
        )


def same_targets(theirs: Predictions, ours: Predictions) -> None:
    differ = ~np.isclose(ours.y, theirs.y, rtol=1e-5).all(1)
    if differ.any():
        raise InputError(
            f"{theirs.source} has another target in {differ.sum()} rows, so it was made for other "
            "data or on another scale. Correct it, or leave it out."
        )


def usable(where: str, predictions: np.ndarray, task: Task, method: str) -> None:
    if not np.isfinite(predictions).all():
        raise InputError(f"{where} must have a number in every row. Correct it, or leave it out.")
    if task.kind == "regression" or method == "rank":
        return
    if (predictions < 0).any() or (predictions > 1 + 1e-6).any():
        raise InputError(
            f"{where} must have a probability in every row. Correct it, or leave it out."
        )
    if task.kind == "multiclass" and not np.allclose(predictions.sum(1), 1, atol=0.05):
        raise InputError(f"{where} must have probabilities that sum to 1 in every row.")


def _check_leak(member: Member, others: list[Member], task: Task) -> None:
    """Being near the target is no fault where the others show that it is easy."""
    near = NEAR[task.kind]
    is_hard = bool(others) and np.median([other.error for other in others]) > ALONE * near
    if member.error < 1e-4 or (member.error < near and is_hard):
        raise InputError(
            f"{member} predicts the target itself, so it has seen the labels. Give out-of-fold "
            "predictions, or leave it out."
        )


def _check_range(member: Member, truth: np.ndarray) -> None:
    middle = np.median(member.oof, axis=0)
    low, high = np.quantile(truth, [0.001, 0.999], axis=0)
    if _gap(middle, middle.clip(low, high), truth.std(0)) > NEGLIGIBLE:
        raise InputError(
            f"{member} is on another scale than the target: about {middle[0]:.4g} against "
            f"{np.median(truth[:, 0]):.4g}. Undo its transform, such as a logarithm."
        )


def _check_move(member: Member, others: list[Member]) -> None:
    """Test rows may differ from training rows, but then the other members move too."""
    usual = max((other.move for other in others), default=MOVED / 2)
    if member.move > max(MOVED, ALONE * usual):
        raise InputError(
            f"{member} has test predictions on another scale than its out-of-fold ones: mean "
            f"{_describe(member.test)} against {_describe(member.oof)}. Write both the same way."
        )


def _check_agreement(member: Member, others: list[Member]) -> None:
    peer = min(others, key=lambda other: other.error, default=member)
    if _is_constant(member.test) or _is_constant(peer.test):  # a baseline agrees with nothing
        return
    before = _gap(_standardised(member.oof), _standardised(peer.oof))
    after = _gap(_standardised(member.test), _standardised(peer.test))
    if after > np.hypot(before, UNRELATED):
        raise InputError(
            f"{member} agrees with {peer.name} out of fold, but not on the test rows. Check that "
            "both have the right ids and the right class in their test files."
        )


def _sample(sources: list[Predictions]) -> tuple[np.ndarray, list[Member]]:
    """The perfect predictions and the members, on the same random rows."""
    base = sources[0]
    random = np.random.default_rng(0)
    rows = random.permutation(base.scored)[:SAMPLE_ROWS]
    test_rows = random.permutation(len(base.test_ids))[:SAMPLE_ROWS]
    truth = base.task.by_output(base.y[rows])
    members = []
    for source in sources:
        for name in source.oof:
            oof = source.oof[name][rows]
            test = source.test[name][test_rows]
            error = _gap(_standardised(oof), _standardised(truth))
            move = _move(oof, test, truth) if len(test) else 0
            members.append(Member(name, source.source, oof, test, error, move))
    return truth, members


def _move(oof: np.ndarray, test: np.ndarray, truth: np.ndarray) -> float:
    """The largest gap of any output. Percentiles leave out the few extreme rows."""
    percentiles = np.arange(1, 100)
    before = np.percentile(oof, percentiles, axis=0)
    after = np.percentile(test, percentiles, axis=0)
    floor = NEGLIGIBLE * truth.std(0) + 1e-100  # a nearly constant member has no scale of its own
    spreads = np.array([before.std(0), after.std(0)]).clip(floor)
    spread = np.mean(spreads**-2, axis=0) ** -0.5  # the gap is measured in both
    return max(map(_gap, before.T, after.T, spread))


def _gap(a: np.ndarray, b: np.ndarray, spread: np.ndarray | float = 1) -> float:
    return float(np.sqrt(np.mean(((a - b) / (spread + 1e-100)) ** 2)))


def _standardised(predictions: np.ndarray) -> np.ndarray:
    centred = predictions - predictions.mean(0)
    return centred / (centred.std() + 1e-100)


def _is_constant(predictions: np.ndarray) -> bool:
    return np.allclose(predictions, predictions[0], rtol=1e-12, atol=0)


def _describe(predictions: np.ndarray) -> str:
    return f"{predictions[:, 0].mean():.4g} (sd {predictions[:, 0].std():.3g})"
