"""The automatic embedding network."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from swapstack.learners.base import Classifier, Regressor, Supervised
from swapstack.learners.networks import Inputs, held_schedule, input_width, train
from swapstack.learners.settings import EmbeddingSettings
from swapstack.nn.device import seeded
from swapstack.nn.embedding import EmbeddingNetwork
from swapstack.stages.cells import Cells
from swapstack.stages.labels import Labels
from swapstack.table.table import Table

BAG_CELLS = 7_500_000  # a table gets as many bags, up to 5, as keep its cells within this


@dataclass(kw_only=True, eq=False, repr=False)
class Embedding(EmbeddingSettings, Supervised):
    scaling: str = "gaussrank"

    def _fit(self, table: Table, means: np.ndarray, labels: Labels, checkpoint: Any) -> None:
        self.inputs_, seed = Inputs(Cells(table, self.scaling), means), self._seed()
        inputs, bags = self.inputs_(table, means, self.device), self._bags(len(table), table)
        with seeded(seed, inputs.device):
            network = EmbeddingNetwork(
                self.inputs_.cells.layout,
                means.shape[1],
                labels.outputs,
                bags,
                self.fc_layers,
                self.merge_layers,
                self.dropout,
            )
        schedule, regularisation = held_schedule(self, len(table), seed)
        self.model_ = train(
            network, inputs, labels, range(bags), schedule, regularisation, checkpoint
        )
        self.report_ = {"curve": self.model_.curve}

    def _predict(self, table: Table, means: np.ndarray) -> np.ndarray:
        return self.model_(self.inputs_(table, means, self.device))

    def _bags(self, rows: int, table: Table) -> int:
        return self.bags or min(max(BAG_CELLS // (rows * len(table.schema.names)), 1), 5)

    def memory(self, table: Table, labelled: int, outputs: int) -> float:
        width, bags = input_width(table), self._bags(labelled, table)
        layers = [*self.fc_layers, *self.merge_layers]
        per_input = 16 + outputs + max(layers, default=0) / 4
        weights = bags * (width * per_input + sum(size**2 for size in layers))
        batches = 2048 * (3 * width + bags * sum(layers))
        return super().memory(table, labelled, outputs) + 4 * (7 * weights + batches)

    def embedding(self, column: str, bag: int = 0) -> pd.DataFrame:
        """A column's learnt vectors, by level; for an ordinal column, from its lowest value."""
        check_is_fitted(self, "schema_")
        vectors = self.model_.network.embeddings[column][bag].numpy(force=True)
        names: list[Any] = list(range(len(vectors) - 1))
        if column in self.schema_.levels:
            names = [*self.schema_.levels[column][: len(vectors) - 2], "(rare)"]
        return pd.DataFrame(vectors, index=["(missing)", *names])


class EmbeddingClassifier(Embedding, Classifier):
    """An embedding for each column, numbers through `fc_layers`, and both through `merge_layers`.

    It is the mean of `bags` networks. Each leaves a tenth of the rows out, and those rows choose
    when to stop, so `epochs` is only a limit.

    >>> X = pd.DataFrame({"colour": ["red", "blue"] * 100, "size": [1.0, np.nan, 3.0, 1e9] * 50})
    >>> model = EmbeddingClassifier(["colour"], epochs=10).fit(X, ["yes", "no"] * 100)
    >>> model.predict(X[:2]).tolist()
    ['yes', 'no']
    >>> model.embedding("colour").index.tolist()
    ['(missing)', 'blue', 'red', '(rare)']
    """


class EmbeddingRegressor(Embedding, Regressor):
    """`EmbeddingClassifier`'s network, trained on squared error. The target needs no scaling."""
