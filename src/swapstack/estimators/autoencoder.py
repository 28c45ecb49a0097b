"""The denoising autoencoder, as a transformer."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import torch
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags

from swapstack.config.settings import AutoencoderSettings
from swapstack.estimators.base import TableEstimator
from swapstack.learners.dae import autoencoder, train_autoencoder
from swapstack.learners.nets import loaded
from swapstack.nn.bag import PREDICT_ROWS
from swapstack.nn.device import devices, seeded

DEFAULT = AutoencoderSettings()


class DenoisingAutoencoder(ClassNamePrefixFeaturesOutMixin, TransformerMixin, TableEstimator):
    """Learns, without labels, to undo swap noise; `transform` gives the features that it found.

    `swap_rate` is one rate, or one for each column of X. `loss` is `mse`, `mse_bce` or `manners`.
    A `deep_stack` gives `sum(hidden)` features, and a `bottleneck` gives `min(hidden)`.

    >>> import pandas as pd
    >>> X = pd.DataFrame({"colour": ["red", "blue", None], "size": [1.0, np.nan, 1e9]})
    >>> DenoisingAutoencoder(hidden=(8, 4), epochs=2).fit_transform(X).shape
    (3, 12)
    """

    def __init__(
        self,
        categorical: Sequence[str] | None = None,
        *,
        hidden: Sequence[int] = tuple(DEFAULT.hidden),
        shape: str = DEFAULT.shape,
        swap_rate: float | Sequence[float] = DEFAULT.swap_rate,
        loss: str = DEFAULT.loss,
        epochs: int = DEFAULT.epochs,
        batch_size: int = DEFAULT.batch_size,
        learning_rate: float = DEFAULT.learning_rate,
        random_state: Any = 0,
        device: str = "auto",
    ) -> None:
        self.categorical = categorical
        self.hidden = hidden
        self.shape = shape
        self.swap_rate = swap_rate
        self.loss = loss
        self.epochs = epochs
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.random_state = random_state
        self.device = device

    def fit(self, X: Any, y: object = None) -> Self:
        table = self._fit_table(X)
        settings = {
            k: v for k, v in self.get_params().items() if k in AutoencoderSettings.model_fields
        }
        if np.ndim(self.swap_rate):
            rates = settings.pop("swap_rate")
            if len(rates) != len(self.columns_):
                raise ValueError(
                    f"{len(rates)} swap rates do not suit {len(self.columns_)} columns."
                )
            settings["column_swap_rates"] = dict(zip(self.columns_, rates, strict=True))
        self.config_ = self._config("dae", **settings)
        cells = torch.from_numpy(self.encoder_.cells(table)).to(devices(self.device)[0])
        self.model_ = train_autoencoder(
            cells, self.encoder_.layout, self.config_.dae, self.config_.seed
        )
        self.loss_curve_ = self.model_["curves"][0]
        self._n_features_out = len(self.model_["weights/centre"])
        return self

    @torch.no_grad()
    def transform(self, X: Any) -> np.ndarray:
        """`(rows, features)` in float32. That can be large: transform a long table in pieces."""
        table, device = self._table(X), devices(self.device)[0]
        cells = torch.from_numpy(self.encoder_.cells(table))
        with seeded(0, device):
            model = loaded(autoencoder(self.encoder_.layout, self.config_.dae), self.model_).to(
                device
            )
        features = np.empty((len(cells), model.n_features), np.float32)
        for start in range(0, len(cells), PREDICT_ROWS):
            rows = slice(start, start + PREDICT_ROWS)
            features[rows] = model.features(cells[rows].to(device)).cpu().numpy()
        return features

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags
