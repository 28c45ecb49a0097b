"""LightGBM boosters, grown in bags and mixed by held-out rows."""

from dataclasses import dataclass
from itertools import count
from typing import Any, Self

import lightgbm as lgb
import numpy as np

from swapstack import progress
from swapstack.stages.labels import Labels

Parameters = dict[str, Any]


@dataclass
class Trees:
    """Boosters that stopped on different inner folds."""

    boosters: list[lgb.Booster]
    curve: list[float]  # their mean stopping loss, up to the best round
    parameters: Parameters

    @classmethod
    def grow(
        cls, features: np.ndarray, levels: list[int], labels: Labels, chosen: Parameters, bags: int
    ) -> Self:
        """The bags share one binning and grow in step. `levels` are the categorical columns."""
        y = labels.outcomes[:, 0] if labels.numeric else labels.y
        weight = None if labels.weight is None else labels.weights
        dataset = lgb.Dataset(features, y, weight=weight, categorical_feature=levels)

        parameters, seeds = dict(chosen), count(chosen["seed"])
        rounds = parameters.pop("num_iterations")
        callbacks: list[Any] = []
        if patience := parameters.pop("early_stopping_round"):
            callbacks.append(lgb.early_stopping(patience, first_metric_only=True, verbose=False))

        def own_draws(train: Any, stop: Any, shared: Parameters) -> tuple[Any, Any, Parameters]:
            """Bags that drew the same rows and columns for each tree would share their luck."""
            draws = ("feature_fraction_seed", "bagging_seed", "extra_seed")
            return train, stop, dict.fromkeys(draws, next(seeds)) | shared

        with progress.bar("lightgbm", rounds, unit="round") as bar:
            grown: dict[str, Any] = lgb.cv(
                parameters,
                dataset,
                rounds,
                folds=[labels.split(bag) for bag in range(bags)],
                fpreproc=own_draws,
                callbacks=[*callbacks, lambda _: bar.update()],
                return_cvbooster=True,
            )
        boosters, curve = grown.pop("cvbooster").boosters, next(iter(grown.values()))
        texts = [booster.model_to_string(num_iteration=len(curve)) for booster in boosters]
        return cls([lgb.Booster(model_str=text) for text in texts], curve, chosen)

    def __call__(self, features: np.ndarray, bag: int | None = None) -> np.ndarray:
        """One bag's predictions, or the mean of all. Features added since they grew are ignored."""
        own = features[:, : self.boosters[0].num_feature()]
        boosters = self.boosters if bag is None else [self.boosters[bag]]
        found = [np.asarray(booster.predict(own)) for booster in boosters]
        return np.mean(found, axis=0).reshape(len(own), -1)


class Mix:
    """A weighted mean of `Trees` that have the same bags."""

    def __init__(self, first: Trees) -> None:
        self.trees, self.shares = [first], np.ones(1)

    @property
    def leader(self) -> Trees:
        return self.trees[self.shares.argmax()]

    def add(self, trees: Trees, features: np.ndarray, labels: Labels) -> None:
        """Mix further trees in, by the share that the stopping rows give them."""
        stops = [labels.split(bag)[1] for bag in range(len(trees.boosters))]
        before = np.vstack([self(features[rows], bag) for bag, rows in enumerate(stops)])
        new = np.vstack([trees(features[rows], bag) for bag, rows in enumerate(stops)])
        share = labels.share(before, new, np.concatenate(stops))
        self.trees.append(trees)
        self.shares = np.append(self.shares * (1 - share), share)

    def __call__(self, features: np.ndarray, bag: int | None = None) -> np.ndarray:
        return np.tensordot(self.shares, [trees(features, bag) for trees in self.trees], 1)

    def report(self, names: list[str]) -> dict[str, np.ndarray]:
        gains = np.zeros(len(names))
        for share, trees in zip(self.shares, self.trees, strict=True):
            for booster in trees.boosters:
                gains[: booster.num_feature()] += share * booster.feature_importance("gain")
        curve = np.array(self.leader.curve)
        return {"curve": curve, "features": np.array(names), "importance": gains}
