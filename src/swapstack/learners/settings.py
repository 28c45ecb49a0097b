"""Each built-in kind's settings, with their defaults. They are its estimator's arguments too.

docs/learners.md explains them. "auto" and 0 leave a setting to the size of the table.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import ConfigDict, Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

Rate = Annotated[float, Field(ge=0, lt=1)]
Share = Annotated[float, Field(gt=0, le=1)]
Layers = Sequence[PositiveInt]


class Settings:
    __pydantic_config__ = ConfigDict(extra="forbid", allow_inf_nan=False)


@dataclass(kw_only=True, eq=False, repr=False)
class LightGBMSettings(Settings):
    bags: NonNegativeInt = 0
    rounds: PositiveInt = 5000
    learning_rate: PositiveFloat = 0.05
    leaves: Annotated[int, Field(ge=0, le=4096)] = 0
    leaf_rows: NonNegativeInt = 0
    feature_fraction: Annotated[float, Field(ge=0, le=1)] = 0.0
    bagging_fraction: Share = 0.8
    bins: Annotated[int, Field(ge=2, le=4095)] = 255
    l1: NonNegativeFloat = 0.0
    l2: NonNegativeFloat = 2.0
    count_together: Sequence[str] = ()


@dataclass(kw_only=True, eq=False, repr=False)
class DaeLightGBMSettings(LightGBMSettings):
    neighbours: NonNegativeInt = 32
    steps: NonNegativeInt = 100


@dataclass(kw_only=True, eq=False, repr=False)
class BoosterSettings(Settings):
    rounds: PositiveInt = 3000
    learning_rate: PositiveFloat = 0.05


@dataclass(kw_only=True, eq=False, repr=False)
class NeighboursSettings(Settings):
    bags: NonNegativeInt = 0
    neighbours: PositiveInt = 32
    steps: NonNegativeInt = 200
    hidden: NonNegativeInt = 64


@dataclass(kw_only=True, eq=False, repr=False)
class EmbeddingSettings(Settings):
    fc_layers: Layers = (32,)
    merge_layers: Layers = (64,)
    bags: NonNegativeInt = 0
    epochs: PositiveInt = 30
    patience: PositiveInt = 3
    batch_size: PositiveInt = 1024
    learning_rate: PositiveFloat = 0.004
    l2: NonNegativeFloat = 20.0
    dropout: Rate = 0.1
    swap_rate: Rate = 0.15


@dataclass(kw_only=True, eq=False, repr=False)
class AutoencoderSettings(Settings):
    hidden: Annotated[Layers, Field(min_length=1)] = (256, 256, 256)
    shape: Literal["deep_stack", "bottleneck"] = "deep_stack"
    residual: bool = True
    frequencies: NonNegativeInt = 12
    swap_rate: Rate | Sequence[Rate] = 0.3
    column_swap_rates: dict[str, Rate] | None = None
    loss: Literal["mse", "mse_bce", "manners"] = "manners"
    detection: NonNegativeFloat = 1.0
    epochs: NonNegativeInt | Literal["auto"] = "auto"
    steps: PositiveInt = 10_000
    batch_size: PositiveInt = 1024
    learning_rate: PositiveFloat = 0.003
    max_levels: Annotated[int, Field(ge=2)] = 128
    test_rows: bool = True


@dataclass(kw_only=True, eq=False, repr=False)
class DaeNetSettings(Settings):
    fine_tune: bool = True
    hidden: Layers = ()
    neighbours: NonNegativeInt = 24
    bags: NonNegativeInt = 0
    epochs: PositiveInt = 30
    patience: PositiveInt = 8
    batch_size: PositiveInt = 1024
    learning_rate: PositiveFloat = 0.002
    l2: NonNegativeFloat = 20.0
    dropout: Rate = 0.2
    swap_rate: Rate = 0.25


SCALED = ("embedding", "autoencoder")  # the modules whose estimators follow the setting `scaling`
