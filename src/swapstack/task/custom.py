"""A user's function as a metric. What it does not declare is found by trying it on made-up rows."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from swapstack import usercode
from swapstack.errors import InputError
from swapstack.progress import say
from swapstack.task.metrics import Metric, get_metric, shown_name

_found: dict[tuple[object, int], Metric] = {}  # by function and number of classes


def custom_metric(reference: str, classes: int) -> Metric:
    """`classes` is 0 for a numeric target."""
    function = usercode.load(reference)
    if (function, classes) not in _found:
        _found[function, classes] = _tried(reference, function, classes)
    return _found[function, classes]


def _tried(reference: str, function: Callable[..., float], classes: int) -> Metric:
    metric = get_metric(reference)
    y, good, bad = _made_up(classes)
    forms = [metric.labels] if hasattr(function, "labels") else [False, True]
    failure = InputError(
        f"{reference} scores good and bad predictions alike. Correct it, or declare its "
        "`higher_is_better` and `labels`."
    )
    score, gain = {}, {}  # of the good answers, as labels (True) or as predictions (False)
    for labels in forms:
        trials = [good, bad] if labels else [_softened(good, classes), _softened(bad, classes)]
        try:
            with np.errstate(all="ignore"):
                score[labels], worse = (metric.function(y, trial, None) for trial in trials)
            gain[labels] = score[labels] - worse
        except InputError as error:
            failure = error

    usable = [labels for labels in gain if abs(gain[labels]) > 0]
    if not usable and hasattr(function, "higher_is_better"):
        usable = list(score)
    if not usable:
        raise failure
    labels = usable[0]
    higher = bool(getattr(function, "higher_is_better", gain[labels] > 0))
    if classes == 2 and len(usable) == 2:
        # Log loss is best served by true probabilities. A count of hits is not, though it runs.
        advantage = score[True] - score[False] if higher else score[False] - score[True]
        labels = advantage > 1e-6 * abs(gain[False])
    if labels and not hasattr(function, "labels"):
        say(
            f"{shown_name(reference)} is taken as a metric of labels. Its `.labels` overrides that."
        )
    return replace(metric, higher_is_better=higher, labels=labels)


def _made_up(classes: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Targets, then answers for them that are wrong in 10% and in 40% of each value's rows."""
    values = classes or 5
    place = np.random.default_rng(0).permutation(20 * values)
    y = place % values
    good = np.where(place < 2 * values, (y + 1) % values, y)
    bad = np.where(place < 8 * values, (y + 1) % values, y)
    return (y, good, bad) if classes else (y + 1.0, good + 1.0, bad + 1.0)


def _softened(answers: np.ndarray, classes: int) -> np.ndarray:
    """As a learner predicts. Of two classes, the good answers' probabilities are the true ones."""
    if not classes:
        return answers + 0.01
    probabilities = 0.8 * np.eye(classes)[answers] + 0.2 / classes
    return probabilities[:, 1] if classes == 2 else probabilities
