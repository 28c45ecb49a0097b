"""Networks on an autoencoder's frozen features. One pass through it feeds every fold and bag."""

from swapstack.learners.base import Arrays, Part, Result
from swapstack.learners.dae import autoencoder
from swapstack.learners.nets import BaggedNet, loaded
from swapstack.nn.head import Features, Head


class DaeNet(BaggedNet):
    needs = "dae"
    sections = ("dae_net",)
    by_autoencoder = True

    def parts(self) -> list[Part]:
        folds = tuple(range(len(self.data.slices)))
        return [Part(folds, variant) for variant in range(len(self.config.dae.each()))]

    def given(self, part: Part, needed: list[Result]) -> Arrays:
        return needed[part.variant].model

    def build(self, part: Part, given: Arrays) -> tuple[Head, Features]:
        settings, members = self.config.dae_net, len(part.folds) * self.config.dae_net.bags
        frozen = autoencoder(self.data.encoder.layout, self.config.dae.each()[part.variant])
        outputs = self.data.target.outputs
        features = Features(loaded(frozen, given) if given else frozen, self.data.encoder.layout)
        return Head(features.width, outputs, members, settings.hidden, settings.dropout), features
