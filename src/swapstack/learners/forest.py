"""LightGBM boosters that grow side by side, each stopped early on a different inner fold."""

from itertools import count
from typing import Any

import lightgbm as lgb
import numpy as np

from swapstack import progress
from swapstack.task.labels import Labels, TargetScale

Parameters = dict[str, Any]


class Forest:
    def __init__(
        self,
        X: np.ndarray,
        categorical: int,
        labels: Labels,
        scale: TargetScale,
        parameters: Parameters,
        bags: int,
    ) -> None:
        """The first `categorical` columns of X hold levels. The bags share one binning."""
        self.scale = scale
        dataset = lgb.Dataset(
            X,
            scale.apply(labels.y),
            weight=None if labels.weight is None else labels.weights,
            categorical_feature=list(range(categorical)),
        )
        parameters = dict(parameters)
        rounds = parameters.pop("num_iterations")
        patience = parameters.pop("early_stopping_round")
        seeds = count(parameters["seed"])

        def own_draws(train: Any, valid: Any, shared: Parameters) -> tuple[Any, Any, Parameters]:
            """Bags that drew the same rows and columns for each tree would share their luck."""
            draws = ("feature_fraction_seed", "bagging_seed", "extra_seed")
            return train, valid, dict.fromkeys(draws, next(seeds)) | shared

        with progress.bar("lightgbm", rounds, unit="round") as bar:
            callbacks: list[Any] = [lambda _: bar.update()]
            if patience:
                callbacks.append(
                    lgb.early_stopping(patience, first_metric_only=True, verbose=False)
                )
            grown: dict[str, Any] = lgb.cv(
                parameters,
                dataset,
                rounds,
                folds=[labels.split(bag) for bag in range(bags)],
                fpreproc=own_draws,
                callbacks=callbacks,
                return_cvbooster=True,
            )
        boosters = grown.pop("cvbooster").boosters
        self.curve = next(iter(grown.values()))  # the mean validation loss, up to the best round
        texts = [booster.model_to_string(num_iteration=len(self.curve)) for booster in boosters]
        self.boosters = [lgb.Booster(model_str=text) for text in texts]

    def predict(self, X: np.ndarray, bag: int | None = None) -> np.ndarray:
        """One bag's predictions, or the mean of all, `(rows, outputs)`."""
        boosters = self.boosters if bag is None else [self.boosters[bag]]
        mean = np.mean([np.asarray(booster.predict(X)) for booster in boosters], axis=0)
        return self.scale.undo(mean.reshape(len(X), -1))

    def predict_valid(self, X: np.ndarray, labels: Labels) -> tuple[np.ndarray, np.ndarray]:
        """Each bag's predictions for its own validation rows; and those rows."""
        valid = [labels.split(bag)[1] for bag in range(len(self.boosters))]
        predictions = [self.predict(X[rows], bag) for bag, rows in enumerate(valid)]
        return np.vstack(predictions), np.concatenate(valid)

    def gains(self) -> np.ndarray:
        return np.sum([booster.feature_importance("gain") for booster in self.boosters], axis=0)
