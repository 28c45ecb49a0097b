"""The automatic embedding network."""

from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from swapstack.learners.networks import Inputs, Network, train
from swapstack.learners.standalone import Classifier, Regressor
from swapstack.nn.device import seeded
from swapstack.nn.embedding_network import EmbeddingNetwork
from swapstack.stages.base import Layers, between
from swapstack.stages.cells import Cells, Scaling
from swapstack.table.table import Table
from swapstack.task.labels import Labels

BAG_CELLS = 7_500_000  # a table gets as many bags, up to 5, as keep its cells within this


class Embedding(Network):
    fc_layers: Layers = (32,)
    merge_layers: Layers = (64,)
    scaling: Scaling = "gaussrank"

    search: ClassVar = Network.search | {
        "l2": between(0.1, 100.0),
        "merge_layers": [[32], [64], [256, 64]],
    }

    def fit(self, table: Table, labels: Labels) -> Self:
        self.inputs_ = Inputs(Cells(table.drop(table.added), self.scaling), table)
        self.levels_ = table.schema.levels
        inputs, layout = self.inputs_(table, self.device), self.inputs_.layout
        bags = self.bags or min(max(BAG_CELLS // (len(table) * max(1, len(layout.names))), 1), 5)
        with seeded(self.seed, inputs.device):
            network = EmbeddingNetwork(
                layout,
                self.inputs_.added,
                labels.outputs,
                bags,
                self.fc_layers,
                self.merge_layers,
                self.dropout,
            )
        schedule, regularisation = self.steady_schedule(len(table))
        self.model_ = train(network, inputs, labels, range(bags), schedule, regularisation)
        return self

    def predict(self, table: Table) -> np.ndarray:
        return self.model_(self.inputs_(table, self.device))

    def embedding(self, column: str, bag: int = 0) -> pd.DataFrame:
        """A column's learnt vectors, by level; for an ordinal column, from its lowest value."""
        check_is_fitted(self, "model_")
        vectors = self.model_.network.embeddings[column][bag].numpy(force=True)
        names: list[Any] = list(range(len(vectors) - 1))
        if column in self.levels_:
            names = [*self.levels_[column][: len(vectors) - 2], "(rare)"]
        return pd.DataFrame(vectors, index=["(missing)", *names])

    @property
    def layers(self) -> Layers:
        return [*self.fc_layers, *self.merge_layers]

    def report(self) -> dict[str, np.ndarray]:
        return {"curve": self.model_.curve}


class EmbeddingClassifier(Classifier, Embedding):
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


class EmbeddingRegressor(Regressor, Embedding):
    """`EmbeddingClassifier`'s network, trained on squared error. The target needs no scaling."""
