"""Denoising autoencoders, embedding networks and LightGBM for tabular competitions."""

from importlib import import_module
from typing import Any

# Imported on first use, because torch takes seconds to load and `swapstack --help` needs none.
_MODULES = {
    "api": ["Run", "blend", "compare", "list_runs", "load", "run", "train", "tune"],
    "stages.gaussrank": ["GaussRank"],
    "stages.dae": ["DenoisingAutoencoder"],
    "nn.manners": ["MANNERSLoss"],
    "nn.noise": ["SwapNoise"],
}
__all__ = [name for names in _MODULES.values() for name in names]


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(import_module(f"swapstack.{module}"), name)
    if name.endswith(("Classifier", "Regressor")):  # each learner's file has these two classes
        for place in import_module("swapstack.kinds").KINDS.values():
            module, _, learner = place.partition(":")
            if name in (f"{learner}Classifier", f"{learner}Regressor"):
                return getattr(import_module(f"swapstack.{module}"), name)
    raise AttributeError(f"module 'swapstack' has no attribute {name!r}")
