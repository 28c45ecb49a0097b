"""Denoising autoencoders, embedding networks and LightGBM for tabular competitions."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from swapstack.data.gaussrank import GaussRank
    from swapstack.estimators.autoencoder import DenoisingAutoencoder
    from swapstack.estimators.embedding import EmbeddingClassifier, EmbeddingRegressor
    from swapstack.nn.manners import MANNERSLoss
    from swapstack.nn.noise import SwapNoise

__all__ = [
    "DenoisingAutoencoder",
    "EmbeddingClassifier",
    "EmbeddingRegressor",
    "GaussRank",
    "MANNERSLoss",
    "SwapNoise",
]

# Imported on first use, because torch takes seconds to load and `swapstack --help` needs none.
_HOMES = {
    "DenoisingAutoencoder": "estimators.autoencoder",
    "EmbeddingClassifier": "estimators.embedding",
    "EmbeddingRegressor": "estimators.embedding",
    "GaussRank": "data.gaussrank",
    "MANNERSLoss": "nn.manners",
    "SwapNoise": "nn.noise",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'swapstack' has no attribute {name!r}")
    return getattr(import_module(f"swapstack.{_HOMES[name]}"), name)
