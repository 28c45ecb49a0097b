"""LightGBM on raw columns, counts and target statistics."""

from functools import cached_property
from itertools import count
from typing import Any, ClassVar

import lightgbm as lgb
import numpy as np

from swapstack import progress
from swapstack.data.counts import combinations, count_of, many_levelled, target_statistics
from swapstack.data.folds import UNSEEN
from swapstack.data.roles import matches
from swapstack.learners.base import Arrays, Learner, Part, held_out, trained_on
from swapstack.nn.train import Checkpoint

PREDICT_ROWS = 100_000
Parameters = dict[str, Any]


class LightGBM(Learner):
    sections: ClassVar[tuple[str, ...]] = ("lightgbm",)
    uses_device = False

    @cached_property
    def keys(self) -> list[np.ndarray]:
        return [combinations(self.data.table, p) for p in self.config.lightgbm.count_together]

    def check(self) -> None:
        for pattern in self.config.lightgbm.count_together:
            if not any(matches(name, pattern) for name in self.data.table.schema.names):
                progress.say(f"lightgbm.count_together: no column in use matches {pattern!r}.")

    def fit(self, part: Part, given: Arrays, checkpoint: Checkpoint | None) -> Arrays:
        data, settings = self.data, self.config.lightgbm
        rows = np.flatnonzero(data.slices[part.folds[0]] != UNSEEN)
        y, slices = data.y[rows], data.slices[part.folds[0], rows]
        offset, scale = data.target.baseline(y)
        model = {"offset": offset, "scale": np.array([scale])}
        outcomes = np.eye(len(offset))[y] if data.target.task == "multiclass" else y[:, None]
        levels = list(data.table.schema.levels.values())
        for i in many_levelled(data.table.schema):
            codes = data.table.codes[rows, i]
            model[f"statistics/{i}"] = target_statistics(codes, len(levels[i]), outcomes, slices)
        for i, keys in enumerate(self.keys):
            model[f"keys/{i}"], model[f"counts/{i}"] = np.unique(keys, return_counts=True)

        # Trees learn a regression target in standard units, so that penalties mean the same on all.
        centre = offset if data.target.task == "regression" else 0
        dataset = lgb.Dataset(
            self.features(part, model, rows),
            (y - centre) / scale,
            init_score=((self.start(given, model, rows) - centre) / scale).squeeze(),
            categorical_feature=list(range(len(levels))),
        )
        splits = zip(
            trained_on(slices, settings.bags), held_out(slices, settings.bags), strict=True
        )
        seeds = count(self.seed(part))

        def own_draws(
            trains: Any, stops: Any, parameters: Parameters
        ) -> tuple[Any, Any, Parameters]:
            """Bags that drew the same columns for each tree would share their luck."""
            draws = dict.fromkeys(("feature_fraction_seed", "bagging_seed"), next(seeds))
            return trains, stops, parameters | draws

        patience = max(10, round(1.5 / settings.learning_rate))
        with progress.bar(self.sections[0], settings.rounds, unit="round") as bar:
            # The bags share one binning and grow in step, until their mean held-out loss is least.
            grown: dict[str, Any] = lgb.cv(
                self.parameters(y) | {"seed": self.seed(part)},
                dataset,
                settings.rounds,
                folds=[(np.flatnonzero(trains), np.flatnonzero(stops)) for trains, stops in splits],
                fpreproc=own_draws,
                callbacks=[lgb.early_stopping(patience, verbose=False), lambda _: bar.update()],
                return_cvbooster=True,
            )
        boosters, curve = grown.pop("cvbooster").boosters, next(iter(grown.values()))
        for bag, booster in enumerate(boosters):
            text = booster.model_to_string(num_iteration=len(curve))
            model[f"trees/{bag}"] = np.frombuffer(text.encode(), np.uint8)
        gains = [booster.feature_importance("gain", len(curve)) for booster in boosters]
        return model | {"curves": np.array([curve]), "importance": np.mean(gains, axis=0)}

    def predict(self, part: Part, given: Arrays, model: Arrays) -> np.ndarray:
        votes = ~trained_on(self.data.slices[part.folds[0]], self.config.lightgbm.bags)
        total = np.zeros((len(self.data.table), self.data.target.outputs))
        texts = (model[f"trees/{bag}"].tobytes().decode() for bag in range(len(votes)))
        boosters = [lgb.Booster(model_str=text) for text in texts]
        for batch in np.array_split(np.arange(len(total)), len(total) // PREDICT_ROWS + 1):
            features = self.features(part, model, batch)
            for booster, voting in zip(boosters, votes[:, batch], strict=True):
                if len(rows := batch[voting]):
                    raw = booster.predict(features[voting], raw_score=True)
                    total[rows] += self.start(given, model, rows)
                    total[rows] += model["scale"] * np.reshape(raw, (len(rows), -1))
        with np.errstate(invalid="ignore"):  # NaN where no bag held the row out
            return (total / votes.sum(0)[:, None])[None].astype(np.float32)

    def start(self, given: Arrays, model: Arrays, rows: np.ndarray) -> np.ndarray:
        """The scores that the trees add to, `(rows, outputs)`."""
        return np.tile(model["offset"], (len(rows), 1))

    def features(self, part: Part, model: Arrays, rows: np.ndarray) -> np.ndarray:
        table, slices = self.data.table, self.data.slices[part.folds[0], rows]
        statistics = [
            model[f"statistics/{i}"][slices, table.codes[rows, i]]
            for i in many_levelled(table.schema)
        ]
        counts = [
            count_of(keys[rows], model[f"keys/{i}"], model[f"counts/{i}"])[:, None]
            for i, keys in enumerate(self.keys)
        ]
        return np.hstack([self.data.tree_features[rows], *statistics, *counts], dtype=np.float32)

    def parameters(self, y: np.ndarray) -> Parameters:
        settings, target = self.config.lightgbm, self.data.target
        # Where one class is most of the rows, the others carry the evidence.
        events = len(y) - (np.bincount(y).max() if target.classes else 0)
        return {
            "objective": target.objective,
            "num_class": target.outputs,
            "learning_rate": settings.learning_rate,
            "num_leaves": max(2, settings.leaves or max(8, round(events**0.5 / 7))),
            "min_data_in_leaf": settings.leaf_rows or max(2, round(len(y) ** 0.5 / 12)),
            "feature_fraction": settings.feature_fraction,
            "bagging_fraction": settings.bagging_fraction,
            "bagging_freq": 1,
            "max_bin": settings.bins,
            "lambda_l1": settings.l1,
            "lambda_l2": settings.l2,
            "max_cat_to_onehot": 1000,  # one level against the rest: sorting by target overfits
            "deterministic": True,
            "force_col_wise": True,
            "verbose": -1,
        }

    def memory(self) -> int:
        schema = self.data.table.schema
        columns = 2 * len(schema.names) + len(many_levelled(schema)) * self.data.target.outputs
        per_row = 8 * columns + self.config.lightgbm.bags * (
            columns + 32 * self.data.target.outputs
        )
        return len(self.data.y) * per_row
