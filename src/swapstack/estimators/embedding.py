"""The automatic embedding network, as a classifier and a regressor."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import check_array, check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from swapstack.config.settings import SLICES, EmbeddingSettings
from swapstack.data.folds import UNSEEN
from swapstack.data.table import Table
from swapstack.data.target import Target
from swapstack.estimators.base import TableEstimator
from swapstack.learners.base import Data, Part
from swapstack.learners.embedding import Embedding, embedding_network
from swapstack.learners.nets import loaded
from swapstack.nn.device import devices

DEFAULT = EmbeddingSettings()
WHOLE = Part(folds=(0,))


class _EmbeddingEstimator(TableEstimator):
    def __init__(
        self,
        categorical: Sequence[str] | None = None,
        *,
        fc_layers: Sequence[int] = tuple(DEFAULT.fc_layers),
        merge_layers: Sequence[int] = tuple(DEFAULT.merge_layers),
        epochs: int = DEFAULT.epochs,
        patience: int = DEFAULT.patience,
        batch_size: int = DEFAULT.batch_size,
        learning_rate: float = DEFAULT.learning_rate,
        l2: float = DEFAULT.l2,
        dropout: float = DEFAULT.dropout,
        swap_rate: float = DEFAULT.swap_rate,
        bags: int = DEFAULT.bags,
        random_state: Any = 0,
        device: str = "auto",
    ) -> None:
        self.categorical = categorical
        self.fc_layers = fc_layers
        self.merge_layers = merge_layers
        self.epochs = epochs
        self.patience = patience
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.l2 = l2
        self.dropout = dropout
        self.swap_rate = swap_rate
        self.bags = bags
        self.random_state = random_state
        self.device = device

    def embedding(self, column: str, bag: int = 0) -> pd.DataFrame:
        """A column's learnt vectors, by level; for an ordinal column, from its lowest value."""
        check_is_fitted(self, "model_")
        network = embedding_network(
            self.encoder_.layout, self.target_.outputs, self.config_.embedding
        )
        vectors = loaded(network, self.model_).embeddings[column][bag].detach().numpy()
        names: list[Any] = list(range(len(vectors) - 1))
        if column in self.schema_.levels:
            names = [*self.schema_.levels[column][: len(vectors) - 2], "(rare)"]
        return pd.DataFrame(vectors, index=["(missing)", *names])

    def _fit(self, X: Any, y: np.ndarray, target: Target) -> Self:
        table = self._fit_table(X)
        check_consistent_length(table.numbers, y)
        if len(y) < SLICES:
            raise ValueError(f"Fitting needs {SLICES} rows or more, not n_samples={len(y)}.")
        settings = {
            k: v for k, v in self.get_params().items() if k in EmbeddingSettings.model_fields
        }
        self.config_, self.target_ = self._config("embedding", **settings), target
        slices = np.random.default_rng(self.config_.seed).permutation(len(y)) % SLICES
        self.model_ = self._learner(table, y, slices).fit(WHOLE, {}, None)
        return self

    def _predict(self, X: Any) -> np.ndarray:
        table = self._table(X)
        learner = self._learner(table, np.empty(0), np.full(len(table), UNSEEN))
        return self.target_.link(learner.predict(WHOLE, {}, self.model_)[0])

    def _learner(self, table: Table, y: np.ndarray, slices: np.ndarray) -> Embedding:
        data = Data(table, self.encoder_, self.target_, y, slices[None])
        return Embedding(data, self.config_, devices(self.device)[0])


class EmbeddingClassifier(ClassifierMixin, _EmbeddingEstimator):
    """An embedding for each column, numbers through `fc_layers`, and both through `merge_layers`.

    It is the mean of `bags` networks. Each leaves a fifth of the rows out, and those rows choose
    when to stop, so `epochs` is only a limit.

    >>> X = pd.DataFrame({"colour": ["red", "blue"] * 100, "size": [1.0, np.nan, 3.0, 1e9] * 50})
    >>> model = EmbeddingClassifier(["colour"], epochs=10).fit(X, ["yes", "no"] * 100)
    >>> model.predict(X[:2]).tolist()
    ['yes', 'no']
    >>> model.embedding("colour").index.tolist()
    ['(missing)', 'blue', 'red', '(rare)']
    """

    def fit(self, X: Any, y: ArrayLike) -> Self:
        labels = _column(y, dtype=None)
        check_classification_targets(labels)
        self.classes_, codes = np.unique(labels, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError("y has only one class, so there is nothing to learn.")
        names = [str(name) for name in self.classes_]
        target = Target(
            task="binary" if len(names) == 2 else "multiclass", metric="logloss", classes=names
        )
        return self._fit(X, codes, target)

    def predict_proba(self, X: Any) -> np.ndarray:
        predictions = self._predict(X)
        return self.target_.by_class(predictions)

    def predict(self, X: Any) -> np.ndarray:
        likeliest = self.predict_proba(X).argmax(1)
        return self.classes_[likeliest]


class EmbeddingRegressor(RegressorMixin, _EmbeddingEstimator):
    """`EmbeddingClassifier`'s network, trained on squared error. The target needs no scaling."""

    def fit(self, X: Any, y: ArrayLike) -> Self:
        return self._fit(X, _column(y, dtype=np.float64), Target(task="regression", metric="rmse"))

    def predict(self, X: Any) -> np.ndarray:
        return self._predict(X)[:, 0]


def _column(y: ArrayLike, dtype: type | None) -> np.ndarray:
    return check_array(column_or_1d(y, warn=True), ensure_2d=False, dtype=dtype, input_name="y")
