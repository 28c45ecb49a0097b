"""Any other estimator. It gets standardised numbers with no gaps."""

import inspect
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.special import expit, softmax

from swapstack.learners.base import Supervised
from swapstack.stages.labels import Labels
from swapstack.table.table import Table

CLASSIFYING = ("predict_proba", "decision_function")
MAX_LEVELS = 32  # one-hot; target means stand for the rest


class Numbers:
    """Standardised numbers and target means, a flag for each column with gaps, one-hot levels."""

    def __init__(self, table: Table, means: np.ndarray) -> None:
        present = (column[~_gaps(column)] for column in [*table.numbers.T, *means.T])
        moments = [(x.mean(dtype=float), x.std(dtype=float)) if len(x) else (0, 0) for x in present]
        self.centre, spread = np.reshape(moments, (-1, 2)).T
        self.spread = np.where(spread > 0, spread, 1)
        self.flagged = _gaps(table.numbers).any(0)
        self.levels = [min(len(levels), MAX_LEVELS) for levels in table.schema.levels.values()]

    def __call__(self, table: Table, means: np.ndarray) -> np.ndarray:
        one_hot = [table.codes[:, [i]] == np.arange(n) for i, n in enumerate(self.levels)]
        flags = _gaps(table.numbers[:, self.flagged])
        X = np.hstack([table.numbers, means, flags, *one_hot], dtype=np.float32)
        X[_gaps(X)] = np.nan
        X[:, : len(self.centre)] -= self.centre
        X[:, : len(self.centre)] /= self.spread
        return np.nan_to_num(X, copy=False)


def _gaps(values: np.ndarray) -> np.ndarray:
    """Missing cells, and infinite ones, which a table holds as the largest float."""
    return ~(np.abs(values) < np.finfo(np.float32).max)


@dataclass(kw_only=True, eq=False, repr=False)
class Foreign(Supervised):
    """A classifier gives probabilities. A regressor may also take a class target, as 0 and 1."""

    estimator: Any = None

    @classmethod
    def around(cls, kind: type, settings: dict[str, Any], seed: int, device: str) -> Self:
        """The class gets `random_state` and `device` if it takes them."""
        settings, takes = dict(settings), inspect.signature(kind).parameters
        target_encode = settings.pop("target_encode", ())
        if "device" in takes:
            from swapstack.nn.device import devices

            settings.setdefault("device", str(devices(device)[0]))
        if "random_state" in takes:
            settings.setdefault("random_state", seed)
        return cls(estimator=kind(**settings), target_encode=target_encode, random_state=seed)

    def fit_table(self, table: Table, labels: Labels, checkpoint: Any = None) -> Self:
        # Its settings, such as a loss or a margin, are meant for the target as it is.
        return super().fit_table(table, replace(labels, scaled=False), checkpoint)

    def _fit(self, table: Table, means: np.ndarray, labels: Labels, checkpoint: Any) -> None:
        self.numbers_, self.outputs_ = Numbers(table, means), labels.outputs
        X, y = self.numbers_(table, means), labels.y
        if self._classifies():
            self.seen_, y = np.unique(y.astype(int), return_inverse=True)  # a fold may lack a class
        elif labels.outputs > 1:
            y = labels.outcomes
        rows: np.ndarray | slice = slice(None)
        extras: dict[str, Any] = {}
        if self._takes("eval_set"):
            rows, stop = labels.split(0)
            extras["eval_set"] = [(X[stop], y[stop])]
        if labels.weight is not None:
            extras["sample_weight"] = labels.weights[rows]
        with _seeded(self.random_state):
            self.estimator.fit(X[rows], y[rows], **extras)

    def _predict(self, table: Table, means: np.ndarray) -> np.ndarray:
        X, model = self.numbers_(table, means), self.estimator
        method = next((name for name in CLASSIFYING if hasattr(model, name)), "predict")
        found = np.asarray(getattr(model, method)(X), np.float64).reshape(len(X), -1)
        if self.objective_ in ("l1", "l2"):
            return found
        if method == "predict":  # a regression on 0 and 1
            found = found.clip(1e-4, 1 - 1e-4)
            return found if self.outputs_ == 1 else found / found.sum(1, keepdims=True)
        if method == "decision_function":
            found = expit(found) if found.shape[1] == 1 else softmax(found, axis=1)
        if found.shape[1] < len(self.seen_):  # only the positive class's
            found = np.hstack([1 - found, found])
        probabilities = np.zeros((len(X), max(2, self.outputs_)))
        probabilities[:, self.seen_] = found
        return probabilities[:, -self.outputs_ :]

    def check(self, objective: str, columns: list[str], weighted: bool) -> None:
        super().check(objective, columns, weighted)
        name = type(self.estimator).__name__
        if hasattr(self.estimator, "_parameter_constraints"):  # scikit-learn's own check of values
            self.estimator._validate_params()
        if objective in ("l1", "l2") and self._classifies():
            raise ValueError(
                f"{name} is a classifier, and the target is a number. Choose a regressor."
            )
        if not self._classifies() and not hasattr(self.estimator, "predict"):
            raise ValueError(f"{name} needs a method `predict` or `predict_proba`.")
        if weighted and not self._takes("sample_weight"):
            raise ValueError(
                f"{name}.fit takes no sample_weight, and the setting `weight` needs one."
            )

    def _classifies(self) -> bool:
        return any(hasattr(self.estimator, name) for name in CLASSIFYING)

    def _takes(self, argument: str) -> bool:
        return argument in inspect.signature(self.estimator.fit).parameters


@contextmanager
def _seeded(seed: int) -> Iterator[None]:
    """A torch model repeats without seeding itself."""
    torch = sys.modules.get("torch")
    with torch.random.fork_rng([]) if torch else nullcontext():
        if torch:
            torch.manual_seed(seed)
        yield
