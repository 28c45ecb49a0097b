"""The embedding network, one fold at a time."""

from torch import nn

from swapstack.config.settings import EmbeddingSettings
from swapstack.learners.base import Arrays, Part
from swapstack.learners.nets import BaggedNet
from swapstack.nn.embedding import EmbeddingNetwork
from swapstack.nn.layout import Layout


class Embedding(BaggedNet):
    sections = ("embedding", "scaling")

    def build(self, part: Part, given: Arrays) -> tuple[EmbeddingNetwork, nn.Module]:
        layout, outputs = self.data.encoder.layout, self.data.target.outputs
        return embedding_network(layout, outputs, self.config.embedding), nn.Identity()


def embedding_network(layout: Layout, outputs: int, s: EmbeddingSettings) -> EmbeddingNetwork:
    return EmbeddingNetwork(layout, outputs, s.bags, s.fc_layers, s.merge_layers, s.dropout)
