"""The blend's weights, by a smooth loss. Stepwise metrics such as AUC are too noisy to fit."""

import numpy as np
from scipy.optimize import OptimizeResult, minimize
from scipy.special import expit, softmax

from swapstack.task.metrics import Weight
from swapstack.task.task import Task

# The priors, in units of log-likelihood. They are fixed while the evidence grows with the rows,
# so a small table keeps weights near equal and probabilities near the members' own.
SHRINKAGE, SCALE_PRIOR, BIAS_PRIOR = 20.0, 20.0, 20.0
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
    task: Task, pools: np.ndarray, y: np.ndarray, weight: Weight
) -> tuple[np.ndarray, float, np.ndarray]:
    """The likeliest weights of `pools` `(members, rows, outputs)`, their scale, and a bias.

    The weights are not negative, and sum to 1. Values are neither scaled nor biased.
    """
    members, rows, outputs = pools.shape
    values = task.kind == "regression"
    truth = task.to_model(y) if values else task.by_output(y)
    weight = np.ones((rows, 1)) if weight is None else weight[:, None] / weight.mean()
    # Centring keeps the scale from moving the mean. Errors keep the digits of a large target.
    centre = pools.mean((0, 1))
    flat = (pools - (truth if values else centre)).reshape(members, -1)
    power = 1 if task.objective == "l1" else 2
    errors = np.abs(flat.reshape(pools.shape)) ** power if values else np.ones((1, 1, outputs))
    unit = (errors * weight).mean(1).min(0) ** (1 / power) + 1e-100  # the best member's error

    def misfit(pool: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each cell's negative log-likelihood, and its slope."""
        if values and power == 2:
            return (pool / unit) ** 2 / 2, pool / unit**2
        if values:
            size = np.hypot(pool / unit, 0.01)  # the absolute error, rounded at zero
            return size, pool / unit**2 / size
        p = from_pool(task, pool + centre)
        return -np.log(np.where(truth, p, 1 - p if task.kind == "binary" else 1) + 1e-15), p - truth

    def cost(x: np.ndarray) -> tuple[float, np.ndarray]:
        pool = (x[:members] @ flat).reshape(rows, outputs)
        loss, slope = misfit(x[members] * pool + x[members + 1 :])
        slope = slope * weight
        gradient = [x[members] * (flat @ slope.ravel()), [np.vdot(slope, pool)], slope.sum(0)]
        pull = prior * (x - start)
        total = np.sum(loss * weight) + pull @ (x - start)
        return total / size, (np.concatenate(gradient) + 2 * pull) / size

    counts = [members, 1, outputs]
    start = np.repeat([1 / members, 1.0, 0.0], counts)
    prior = np.repeat([SHRINKAGE, SCALE_PRIOR, BIAS_PRIOR], counts)
    is_weight, size = np.repeat([1.0, 0, 0], counts), 1.0
    size = max(cost(start)[0], 1) / 10  # SLSQP likes a cost near 1
    sum_to_one = {"type": "eq", "fun": lambda x: x @ is_weight - 1, "jac": lambda x: is_weight}

    def solve(scale: tuple[float, float], bias: tuple[float, float]) -> OptimizeResult:
        bounds = [(0, 1)] * members + [scale] + [bias] * outputs
        return minimize(cost, start, jac=True, bounds=bounds, constraints=sum_to_one, tol=1e-8)

    best = solve((1, 1), (0, 0))
    if not values:
        # A scale and a bias that only fit noise would shift each fold against the others.
        calibrated = solve((0.05, 10), (-20, 20))
        best = calibrated if size * (best.fun - calibrated.fun) > outputs + 3 else best
    x = best.x
    shares = np.where(x[:members] > 1e-6, x[:members], 0)
    return shares / shares.sum(), float(x[members]), x[members + 1 :] + (1 - x[members]) * centre
