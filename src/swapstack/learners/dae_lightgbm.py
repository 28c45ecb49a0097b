"""LightGBM stacked on the autoencoder.

Hundreds of dense features drown the trees. So they get one supervised summary of them, the score
of `dae_net`, and start from a share of it. A training row's score comes from the networks that
held that row out, in this same fold.
"""

import numpy as np

from swapstack.learners.base import Arrays, Part, Result, fold_scores
from swapstack.learners.lightgbm import LightGBM


class DaeLightGBM(LightGBM):
    needs = "dae_net"
    sections = ("dae_lightgbm", "lightgbm")

    def given(self, part: Part, needed: list[Result]) -> Arrays:
        return {"scores": fold_scores(needed, part.folds[0])}

    def start(self, given: Arrays, model: Arrays, rows: np.ndarray) -> np.ndarray:
        share = self.config.dae_lightgbm.strength
        return share * given["scores"][rows] + (1 - share) * model["offset"]
