"""The feature stage: a denoising autoencoder, which learns from all rows and no label."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np
import torch
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin, clone
from sklearn.utils import Tags
from torch import Tensor

from swapstack.errors import suggest
from swapstack.learners.base import TableEstimator
from swapstack.learners.settings import AutoencoderSettings
from swapstack.nn.autoencoder import Autoencoder, Encoder
from swapstack.nn.device import devices, seeded
from swapstack.nn.train import PREDICT_ROWS, Schedule, Trainer, batch_size
from swapstack.stages.cells import Cells
from swapstack.table.table import Table

MAX_AUTO_EPOCHS = 400
WIDE = 250  # one-hot inputs


@dataclass(kw_only=True, eq=False, repr=False)
class DenoisingAutoencoder(
    AutoencoderSettings, ClassNamePrefixFeaturesOutMixin, TransformerMixin, TableEstimator
):
    """Learns to find swapped cells and restore them; `transform` gives the features that it found.

    `swap_rate` is one rate, or one for each column of X. `loss` is `mse`, `mse_bce` or `manners`.
    A `deep_stack` gives `sum(hidden)` features, and a `bottleneck` gives `min(hidden)`.

    >>> import pandas as pd
    >>> X = pd.DataFrame({"colour": ["red", "blue", None], "size": [1.0, np.nan, 1e9]})
    >>> DenoisingAutoencoder(hidden=(8, 4), epochs=2).fit_transform(X).shape
    (3, 12)
    """

    scaling: str = "gaussrank"

    def fit(self, X: Any, y: object = None) -> Self:
        table = self._table(X, reset=True)
        if len(table) < 2:
            raise ValueError(f"Swapping needs 2 rows or more, not n_samples={len(table)}.")
        return self.fit_table(table, len(table))

    def fit_table(self, table: Table, labelled: int, checkpoint: Any = None) -> Self:
        """The rows after the first `labelled` are test rows."""
        seed, device = self._seed(), devices(self.device)[0]
        self.cells_ = Cells(table, self.scaling)
        layout = self.cells_.layout
        cells = torch.from_numpy(self.cells_(table if self.test_rows else table[:labelled]))
        cells, rows = cells.to(device), torch.arange(len(cells), device=device)

        with seeded(seed, device):
            encoder = Encoder(
                layout, self.hidden, self.shape, self.residual, self.frequencies, self.max_levels
            )
            rates = self._swap_rates(layout.names)
            model = Autoencoder(encoder, layout, rates, self.loss, self.detection).to(device)
            schedule = self._schedule(len(rows), encoder.one_hot.width, seed)
            trainer = Trainer(model, model.loss, rows, schedule, lambda i: model.prepare(cells[i]))
            self.loss_curve_ = np.array(trainer.fit("dae", checkpoint))
            sample = cells[torch.randperm(len(cells))[:4096]]
            # Training saw noisy rows, and features are made from clean ones.
            torch.optim.swa_utils.update_bn([encoder.one_hot(sample)], encoder)
            errors = model.eval().column_errors(sample).numpy(force=True)
        self.encoder_, self._n_features_out = encoder.cpu(), encoder.n_features
        self.encoder_.zero_grad()
        self.report_ = {
            "curve": self.loss_curve_,
            "features": np.array(layout.names),
            "errors": errors,
        }
        return self

    @torch.no_grad()
    def transform(self, X: Any) -> np.ndarray:
        """`(rows, features)` in float32. That can be large: transform a long table in pieces."""
        table = self._table(X, reset=False)
        cells = torch.from_numpy(self.cells_(table)).to(devices(self.device)[0])
        features = [self.features(batch).numpy(force=True) for batch in cells.split(PREDICT_ROWS)]
        self.encoder_.cpu()
        return np.vstack(features)

    def features(self, cells: Tensor) -> Tensor:
        encoder = self.encoder_.to(cells.device)
        return encoder.features(encoder(encoder.one_hot(cells)))

    def check(self, objective: str, columns: list[str], weighted: bool) -> None:
        self._swap_rates(columns)

    def memory(self, table: Table, labelled: int, outputs: int) -> float:
        sizes = [5 * len(table.schema.numeric) + 20 * len(table.schema.levels), *self.hidden]
        weights = 2 * sum(before * after for before, after in pairwise(sizes))
        waves = self.frequencies * len(table.schema.numeric)
        return 10 * len(table) * len(table.schema.names) + 4 * (
            8 * weights + 4096 * (3 * sum(sizes) + 2 * waves)
        )

    def _schedule(self, rows: int, width: int, seed: int) -> Schedule:
        size, epochs = batch_size(self.batch_size, rows), self.epochs
        if epochs == "auto":  # a wide row costs more and teaches more, so it gets fewer steps
            steps = self.steps * min(1, WIDE / width)
            epochs = min(max(round(steps * size / rows), 1), MAX_AUTO_EPOCHS)
        return Schedule(
            epochs, size, self.learning_rate, 0.01, seed=seed, betas=(0.9, 0.99), half="always"
        )

    def _swap_rates(self, columns: list[str]) -> list[float]:
        rates = dict(self.column_swap_rates or {})
        for name in rates.keys() - columns:
            raise ValueError(
                f"column_swap_rates: no column is called {name!r}.{suggest(name, columns)}"
            )
        if isinstance(self.swap_rate, int | float):
            return [rates.get(name, self.swap_rate) for name in columns]
        # One for each column of X, which the table may have sorted, dropped or taken apart.
        count = getattr(self, "n_features_in_", 0)
        if len(self.swap_rate) != count:
            raise ValueError("swap_rate is one rate, or from Python one for each column of X.")
        names = getattr(self, "feature_names_in_", map(str, range(count)))
        rates = dict(zip(names, self.swap_rate, strict=True)) | rates
        return [rates[name if name in rates else name.rpartition(".")[0]] for name in columns]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags


def pretrained(
    autoencoder: DenoisingAutoencoder | None, table: Table, device: str
) -> DenoisingAutoencoder:
    """A run hands its learners one that has seen every row. Otherwise it is fitted on the table."""
    if autoencoder is None:
        return DenoisingAutoencoder(device=device).fit_table(table, len(table))
    if hasattr(autoencoder, "encoder_") and not hasattr(autoencoder, "schema_"):
        return autoencoder
    return clone(autoencoder).fit_table(table, len(table))
