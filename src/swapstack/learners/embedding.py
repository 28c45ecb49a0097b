"""The embedding network, one fold at a time."""

from torch import nn

from swapstack.learners.base import Arrays, Part
from swapstack.learners.nets import BaggedNet
from swapstack.nn.embedding import EmbeddingNetwork


class Embedding(BaggedNet):
    sections = ("embedding", "scaling")

    def build(self, part: Part, given: Arrays) -> tuple[EmbeddingNetwork, nn.Module]:
        settings = self.config.embedding
        network = EmbeddingNetwork(
            self.data.encoder.layout,
            self.data.target.outputs,
            settings.bags,
            settings.fc_layers,
            settings.merge_layers,
            settings.dropout,
            settings.swap_rate,
        )
        return network, nn.Identity()
