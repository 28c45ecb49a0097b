"""What the study compares and measures, and the settings of each fit. Nothing heavy is imported."""

from dataclasses import dataclass

CONFIGURATIONS = {
    "column": "Loss on observed cells; each variable counts once.",
    "macro": "Loss on observed cells; each variable counts once in each sample that has it.",
    "micro": "Loss on observed cells; each cell counts once.",
    "vanilla": "Loss on every cell; a missing one holds a fixed fill.",
    "missforest": "Loss on every cell; a missing one holds MissForest's guess.",
}
STEPS = ("reconstruction", "downstream", "umap", "synthetic", "correlations")
GENERATIVE = ("synthetic", "correlations")  # the steps that need a variational autoencoder
MASKS = ("stacked", "condition", "none")
TRAIN, VALID, TEST = 0.7, 0.1, 0.2


@dataclass(frozen=True)
class Settings:
    """All that changes the result of a fit, but for the data."""

    mask: str = "stacked"
    variational: bool = False
    epochs: int = 15
    width: int = 32
    latent: int = 256
    hide_rate: float = 0.3
    swap_rate: float = 0.0
    seed: int = 0
