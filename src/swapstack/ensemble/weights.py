"""The blend's weights, by a smooth loss. Stepwise metrics such as AUC are too noisy to fit."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import OptimizeResult, minimize
from scipy.special import expit, softmax

from swapstack.task.metrics import Weight
from swapstack.task.task import Task

# Each cell's negative log-likelihood and its slope, for a blend `(rows, outputs)`.
Loss = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]

# In units of log-likelihood. It is fixed while the evidence grows with the rows, so a small table
# keeps weights near equal and probabilities near the members' own.
PRIOR = 20.0
# A forecast's errors rise and fall together, so a fold in time is worth no more than so many rows.
FORECAST_ROWS = 100
FLOOR = 1e-5  # added to probabilities, so that a member's 0 cannot overrule all the others


def to_pool(task: Task, predictions: np.ndarray) -> np.ndarray:
    """Predictions on the scale where they are averaged: logits, or the learners' own scale."""
    if task.kind == "regression":
        return task.to_model(predictions)
    p = predictions.clip(0, 1)
    return np.log((p + FLOOR) / (1 - p + FLOOR) if task.kind == "binary" else p + FLOOR)


def from_pool(task: Task, pool: np.ndarray) -> np.ndarray:
    if task.kind == "binary":
        return expit(pool)
    return softmax(pool, axis=1) if task.kind == "multiclass" else task.from_model(pool)


def fit_weights(
    task: Task, pools: np.ndarray, y: np.ndarray, weight: Weight, fold: np.ndarray, in_time: bool
) -> tuple[np.ndarray, float, np.ndarray]:
    """The likeliest weights of one target's `pools` `(members, rows, outputs)`, a scale and a bias.

    The weights are not negative, and sum to 1. Values are neither scaled nor biased.
    """
    members, rows, outputs = pools.shape
    weight = np.ones((rows, 1)) if weight is None else weight[:, None] / weight.mean()
    centre = pools.mean((0, 1))
    loss: Loss
    if task.kind == "regression":
        pools = _errors(task, pools, y, weight)
        pools = pools / _hardness(pools, fold)
        if in_time:
            weight = weight * min(1, FORECAST_ROWS * len(np.unique(fold)) / rows)
        loss = _absolute_error if task.objective == "l1" else _squared_error
    else:
        pools = pools - centre  # so that the scale does not move the mean
        loss = _log_loss(task, y, centre)

    plain = _solve(loss, pools, weight, calibrate=False)
    best = plain
    if task.kind != "regression":
        # A scale and a bias that only fit noise would shift each fold against the others.
        calibrated = _solve(loss, pools, weight, calibrate=True)
        if plain.cost - calibrated.cost > outputs + 3:
            best = calibrated
    shares, scale, bias = np.split(best.x, [members, members + 1])
    shares = np.where(shares > 1e-6, shares, 0)
    return shares / shares.sum(), float(scale[0]), bias + (1 - scale) * centre


def _errors(task: Task, pools: np.ndarray, y: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """The members' errors, in units of the best member's usual error."""
    truth = task.to_model(y)
    if task.objective == "l2":
        errors = pools - truth
        unit = np.sqrt((errors**2 * weight).mean(1).min())
        return errors / (unit + 1e-100)
    # How far a label lies beyond every member adds the same to any blend's absolute error. So an
    # outlier is drawn in, or it would set the unit and make all members look alike.
    reach = np.quantile(np.abs(pools - truth), 0.99, axis=1, method="lower").min()
    errors = pools - truth.clip(pools.min(0) - reach, pools.max(0) + reach)
    unit = (np.abs(errors).clip(max=reach or None) * weight).mean(1).min()
    return errors / (unit + 1e-100)


def _hardness(errors: np.ndarray, fold: np.ndarray) -> np.ndarray:
    """For each row, how many times harder its fold is than the median fold, and at least 1.

    Undivided, the errors of one odd group or period would give weight to a member that is far
    worse everywhere else.
    """
    fold = np.unique(fold, return_inverse=True)[1]
    best = np.array([np.abs(errors[:, fold == k]).mean(1).min() for k in range(fold.max() + 1)])
    usual = np.quantile(best, 0.5, method="lower")
    return np.maximum(best / usual, 1)[fold, None] if usual else np.ones((len(fold), 1))


def _squared_error(error: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return error**2 / 2, error


def _absolute_error(error: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    size = np.hypot(error, 0.01)  # rounded at zero
    return size, error / size


def _log_loss(task: Task, y: np.ndarray, centre: np.ndarray) -> Loss:
    truth = task.by_output(y)

    def loss(pool: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        p = from_pool(task, pool + centre)
        likelihood = np.where(truth, p, 1 - p if task.kind == "binary" else 1)
        return -np.log(likelihood + 1e-15), p - truth

    return loss


def _solve(loss: Loss, pools: np.ndarray, weight: np.ndarray, calibrate: bool) -> OptimizeResult:
    """The result's `x` holds the members' weights, the scale, then a bias for each output."""
    members, rows, outputs = pools.shape
    flat = pools.reshape(members, -1)
    start = np.array([1 / members] * members + [1] + [0] * outputs)
    is_weight = 1.0 * (np.arange(len(start)) < members)

    def cost(x: np.ndarray, unit: float = 1) -> tuple[float, np.ndarray]:
        shares, scale, bias = np.split(x, [members, members + 1])
        pool = (shares @ flat).reshape(rows, outputs)
        losses, slope = loss(scale * pool + bias)
        slope = slope * weight
        gradient = [scale * (flat @ slope.ravel()), [np.vdot(slope, pool)], slope.sum(0)]
        total = np.sum(losses * weight) + PRIOR * np.sum((x - start) ** 2)
        return total / unit, (np.concatenate(gradient) + 2 * PRIOR * (x - start)) / unit

    unit = max(cost(start)[0], 1) / 10  # SLSQP likes a cost near 1
    bounds: list[tuple[float, float]] = [(0, 1)] * members
    bounds += [(0.05, 10) if calibrate else (1, 1)]
    bounds += [(-20, 20) if calibrate else (0, 0)] * outputs
    sum_to_one = {"type": "eq", "fun": lambda x: x @ is_weight - 1, "jac": lambda x: is_weight}
    result = minimize(cost, start, unit, jac=True, bounds=bounds, constraints=sum_to_one, tol=1e-8)
    result.cost = result.fun * unit
    return result
