"""Blend the members' predictions, each `(rows, outputs)`, by fitted weights, mean or rank."""

from dataclasses import replace
from typing import Self

import numpy as np
from pydantic import BaseModel

from swapstack.ensemble.predictions import Members, Predictions
from swapstack.ensemble.weights import fit_weights, from_pool, to_pool
from swapstack.task.gain import clearly_better
from swapstack.task.metrics import Weight
from swapstack.task.task import Task

RANKS = np.linspace(0, 1, 1001)
MOST_CELLS = 8_000_000  # of the predictions that weights are fitted on
FITTED = ("rmse", "rmsle", "r2", "mae")  # the smooth loss is these metrics already
CLIMB_ROWS = 30_000
CLIMB_STEPS = 5


class Blend(BaseModel):
    weights: dict[str, float]
    # Probabilities with a `bias` are pooled as logits: `scale` times their mean, plus the bias.
    scale: float = 1.0
    bias: list[float] = []
    # Ranking against stored quantiles gives a row one answer, whatever rows come with it.
    quantiles: dict[str, list[list[float]]] = {}
    # Several targets each have a blend of their own, and `weights` is then their mean.
    by_target: list["Blend"] = []

    def __call__(self, task: Task, members: Members) -> np.ndarray:
        """Members without weight may be absent."""
        if self.by_target:
            each = enumerate(self.by_target)
            return np.hstack([blend(task.only(i), _column(members, i)) for i, blend in each])
        used = {name: weight for name, weight in self.weights.items() if weight}
        if len(self.weights) == 1 and not self.quantiles:
            return members[next(iter(used))]
        pool = np.asarray(sum(w * self._pooled(task, n, members[n]) for n, w in used.items()))
        if self.bias:
            return from_pool(task, self.scale * pool + self.bias)
        return task.from_model(pool)

    def _pooled(self, task: Task, name: str, predictions: np.ndarray) -> np.ndarray:
        if self.quantiles:
            pairs = zip(predictions.T, self.quantiles[name], strict=True)
            return np.column_stack([np.interp(column, knots, RANKS) for column, knots in pairs])
        return to_pool(task, predictions) if self.bias else task.to_model(predictions)

    @classmethod
    def fit(cls, p: Predictions, method: str, rows: np.ndarray) -> Self:
        members = p.oof
        equal = dict.fromkeys(members, 1 / len(members))
        if method == "rank":  # ranks use no labels, so every fold can share them
            knots = {n: np.nanquantile(members[n], RANKS, axis=0).T.tolist() for n in members}
            return cls(weights=equal, quantiles=knots)
        if p.weight is not None:
            rows = rows[p.weight[rows] > 0]
        if method == "mean" or len(rows) < 2 or len(members) == 1:
            return cls(weights=equal)
        if len(p.task.targets) == 1:
            return cls._fit_target(p, rows)
        blends = []
        for i in range(len(p.task.targets)):
            alone = replace(p, task=p.task.only(i), y=p.y[:, [i]], oof=_column(members, i))
            blends.append(cls._fit_target(alone, rows))
        means = {name: np.mean([blend.weights[name] for blend in blends]) for name in members}
        return cls.model_validate({"weights": means, "by_target": blends})

    @classmethod
    def _fit_target(cls, p: Predictions, rows: np.ndarray) -> Self:
        task, members = p.task, p.oof
        weights = dict.fromkeys(members, 1 / len(members))
        copies = _copies(members, rows)
        if len(copies) == 1:
            return cls(weights=weights)
        most = MOST_CELLS // (len(copies) * task.outputs)
        rows = np.random.default_rng(0).permutation(rows)[: max(most, 2000)]
        pools = np.stack([to_pool(task, members[names[0]][rows]) for names in copies])
        y = p.y[rows]
        weight = p.weight_of(rows)

        shares, scale, bias = fit_weights(task, pools, y, weight, p.fold[rows], p.in_time)
        # A metric of labels says little until a decision is fitted.
        if not task.scorer.labels and task.metric not in FITTED:
            few = slice(CLIMB_ROWS)
            own = None if weight is None else weight[few]
            shares = _climb(task, scale * pools[:, few] + bias, shares, y[few], own)
        for names, share in zip(copies, shares, strict=True):
            weights |= dict.fromkeys(names, float(share) / len(names))
        if task.kind == "regression":
            return cls(weights=weights)
        return cls(weights=weights, scale=scale, bias=bias.tolist())


def _column(members: Members, target: int) -> Members:
    return {name: predictions[:, target : target + 1] for name, predictions in members.items()}


def _copies(members: Members, rows: np.ndarray) -> list[list[str]]:
    """The names, grouped where their predictions are the same: a copy must not count twice."""
    groups: dict[int, list[str]] = {}
    for name, predictions in members.items():
        groups.setdefault(hash(predictions[rows].astype(np.float32).tobytes()), []).append(name)
    return list(groups.values())


def _climb(
    task: Task, pools: np.ndarray, shares: np.ndarray, y: np.ndarray, weight: Weight
) -> np.ndarray:
    """Hill climbing on the metric itself, by steps that gain more than noise could."""

    def blended(shares: np.ndarray) -> np.ndarray:
        used = shares > 0
        return from_pool(task, np.tensordot(shares[used], pools[used], 1))

    def score(shares: np.ndarray) -> float:
        return np.nan_to_num(task.sign * task.score(y, blended(shares), weight), nan=-np.inf)

    leaders = sorted(np.eye(len(pools)), key=score)[-3:]
    for _ in range(CLIMB_STEPS):
        steps = [shares + step * (alone - shares) for alone in leaders for step in (0.25, 0.5, 1)]
        best = max(steps, key=score)
        if score(best) <= score(shares):
            break
        if not clearly_better(task, y, blended(best), blended(shares), weight):
            break
        shares = best
    return shares
