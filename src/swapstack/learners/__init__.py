"""One small interface, and one file for each learner."""

from swapstack.learners.base import Learner
from swapstack.learners.dae import Dae
from swapstack.learners.dae_lightgbm import DaeLightGBM
from swapstack.learners.dae_net import DaeNet
from swapstack.learners.embedding import Embedding
from swapstack.learners.lightgbm import LightGBM

LEARNERS: dict[str, type[Learner]] = {
    "lightgbm": LightGBM,
    "embedding": Embedding,
    "dae": Dae,
    "dae_net": DaeNet,
    "dae_lightgbm": DaeLightGBM,
}
