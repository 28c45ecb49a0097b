"""The denoising autoencoder as a stage. It learns from all rows, and from no label."""

from collections.abc import Sequence
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
import torch
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from torch import Tensor

from swapstack.errors import suggest
from swapstack.nn.autoencoder import Autoencoder, Encoder
from swapstack.nn.device import pick_device, seeded
from swapstack.nn.train import PREDICT_ROWS, Schedule, Trainer, batch_size
from swapstack.stages.base import Layers, Rate, Stage, between, numeric_table
from swapstack.stages.cells import Cells, Scaling
from swapstack.stages.takes_frames import TakesFrames
from swapstack.table.table import Table
from swapstack.task.labels import Labels

MAX_AUTO_EPOCHS = 400
WIDE = 250  # one-hot inputs


class Dae(Stage):
    """Learns to find swapped cells and restore them. Its hidden layers are the features."""

    hidden: Annotated[Layers, Field(min_length=1)] = (256, 256, 256)
    shape: Literal["deep_stack", "bottleneck"] = "deep_stack"
    residual: bool = True
    frequencies: NonNegativeInt = 12
    swap_rate: Rate | Sequence[Rate] = 0.3
    column_swap_rates: dict[str, Rate] | None = None
    loss: Literal["mse", "mse_bce", "manners"] = "manners"
    detection: NonNegativeFloat = 1.0
    epochs: NonNegativeInt | Literal["auto"] = "auto"
    steps: PositiveInt = 10_000
    batch_size: PositiveInt = 1024
    learning_rate: PositiveFloat = 0.003
    max_levels: Annotated[int, Field(ge=2)] = 128
    test_rows: bool = True
    scaling: Scaling = "gaussrank"

    uses_labels = False
    uses_gpu = True
    search: ClassVar = {
        "swap_rate": between(0.05, 0.6, log=False),
        "loss": ["mse", "mse_bce", "manners"],
        "detection": [0.0, 1.0, 3.0],
    }

    def fit(self, table: Table) -> Self:
        self.cells_ = Cells(table, self.scaling)
        cells, layout = self.cells(table), self.cells_.layout
        rows = torch.arange(len(cells), device=cells.device)

        with seeded(self.seed, cells.device):
            encoder = Encoder(
                layout, self.hidden, self.shape, self.residual, self.frequencies, self.max_levels
            )
            rates = self.swap_rates(layout.names)
            model = Autoencoder(encoder, layout, rates, self.loss, self.detection).to(cells.device)
            schedule = self._schedule(len(rows), encoder.one_hot.width)
            trainer = Trainer(model, model.loss, rows, schedule, lambda i: model.prepare(cells[i]))
            self.loss_curve_ = np.array(trainer.fit("dae"))

            # Batch normalisation has seen noisy rows, and features are made from clean ones.
            sample = cells[torch.randperm(len(cells))[:4096]]
            torch.optim.swa_utils.update_bn([encoder.one_hot(sample)], encoder)
            self.errors_ = model.eval().column_errors(sample).numpy(force=True)
        self.encoder_ = encoder.cpu()
        self.encoder_.zero_grad()
        return self

    @torch.no_grad()
    def transform(self, table: Table) -> Table:
        batches = self.cells(table).split(PREDICT_ROWS)
        features = np.vstack([self.features(batch).numpy(force=True) for batch in batches])
        return numeric_table(features, [f"{self.name}_{i}" for i in range(features.shape[1])])

    def cells(self, table: Table) -> Tensor:
        """What the encoder takes, `(rows, columns)`, on this stage's device."""
        return torch.from_numpy(self.cells_(table)).to(pick_device(self.device))

    def features(self, cells: Tensor) -> Tensor:
        """`(rows, features)`, for one batch."""
        return self.encoder_.to(cells.device).features(cells)

    def swap_rates(self, columns: list[str]) -> list[float]:
        if not isinstance(self.swap_rate, int | float):
            raise ValueError("swap_rate is one rate. Give exceptions as column_swap_rates.")
        exceptions = self.column_swap_rates or {}
        unknown = [name for name in exceptions if name not in columns]
        if unknown:
            hint = suggest(unknown[0], columns)
            raise ValueError(f"column_swap_rates: no column is called {unknown[0]!r}.{hint}")
        return [exceptions.get(name, self.swap_rate) for name in columns]

    def check(self, table: Table, labels: Labels) -> None:
        self.swap_rates(table.schema.names)

    def width(self, table: Table, outputs: int) -> int:
        return sum(self.hidden)

    @property
    def layers(self) -> Layers:
        return self.hidden

    def report(self) -> dict[str, np.ndarray]:
        names = np.array(self.cells_.layout.names)
        return {"curve": self.loss_curve_, "features": names, "errors": self.errors_}

    def _schedule(self, rows: int, width: int) -> Schedule:
        size = batch_size(self.batch_size, rows)
        epochs = self.epochs
        if epochs == "auto":  # a wide row costs more and teaches more, so it gets fewer steps
            steps = self.steps * min(1, WIDE / width)
            epochs = min(max(round(steps * size / rows), 1), MAX_AUTO_EPOCHS)
        return Schedule(
            epochs, size, self.learning_rate, 0.01, seed=self.seed, betas=(0.9, 0.99), half="always"
        )


class DenoisingAutoencoder(ClassNamePrefixFeaturesOutMixin, TransformerMixin, TakesFrames, Dae):
    """The stage as a scikit-learn transformer of DataFrames and arrays.

    `swap_rate` is one rate, or one for each column of X. `loss` is `mse`, `mse_bce` or `manners`.
    A `deep_stack` gives `sum(hidden)` features, and a `bottleneck` gives `min(hidden)`.

    >>> import pandas as pd
    >>> X = pd.DataFrame({"colour": ["red", "blue", None], "size": [1.0, np.nan, 1e9]})
    >>> DenoisingAutoencoder(hidden=(8, 4), epochs=2).fit_transform(X).shape
    (3, 12)
    """

    def fit(self, X: Any, y: object = None) -> Self:
        table = self.read(X, fitting=True)
        if len(table) < 2:
            raise ValueError(f"Swapping needs 2 rows or more, not n_samples={len(table)}.")
        super().fit(table)
        self._n_features_out = self.encoder_.n_features
        return self

    def transform(self, X: Any) -> Any:
        """`(rows, features)` in float32. That can be large: transform a long table in pieces."""
        table = self.read(X, fitting=False)
        features = super().transform(table).numbers
        self.encoder_.cpu()
        return features

    def swap_rates(self, columns: list[str]) -> list[float]:
        if isinstance(self.swap_rate, int | float) or not hasattr(self, "schema_"):
            return super().swap_rates(columns)
        if len(self.swap_rate) != self.n_features_in_:
            raise ValueError("swap_rate is one rate, or one for each column of X.")
        # The table may have sorted the columns of X, dropped some, and taken others apart.
        rates = dict(zip(self.schema_.header, self.swap_rate, strict=True))
        exceptions = self.column_swap_rates or {}
        return [exceptions.get(name, rates[self.schema_.origin(name)]) for name in columns]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags
