"""Denoising autoencoders, embedding networks and LightGBM for tabular competitions."""

from importlib import import_module
from typing import Any

# Imported on first use, because torch takes seconds to load and `swapstack --help` needs none.
_MODULES = {
    "api": ["Run", "blend", "compare", "list_runs", "load", "run", "tune"],
    "stages.gaussrank": ["GaussRank"],
    "learners.autoencoder": ["DenoisingAutoencoder"],
    "learners.dae_lightgbm": ["DaeLightGBMClassifier", "DaeLightGBMRegressor"],
    "learners.dae_net": ["DaeNetClassifier", "DaeNetRegressor"],
    "learners.embedding": ["EmbeddingClassifier", "EmbeddingRegressor"],
    "learners.lightgbm": ["LightGBMClassifier", "LightGBMRegressor"],
    "learners.neighbours": ["NeighboursClassifier", "NeighboursRegressor"],
    "nn.manners": ["MANNERSLoss"],
    "nn.noise": ["SwapNoise"],
}
__all__ = [name for names in _MODULES.values() for name in names]


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(import_module(f"swapstack.{module}"), name)
    raise AttributeError(f"module 'swapstack' has no attribute {name!r}")
