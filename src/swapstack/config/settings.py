"""Every setting, with its default. A competition file, a preset and `--set` all override these.

TOML has no null, so an empty string means "none". docs/settings.md explains each one.
"""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, PositiveInt, model_validator

Task = Literal["binary", "multiclass", "regression"]
Metric = Literal["gini", "auc", "logloss", "accuracy", "rmse", "rmsle", "mae"]
Role = Literal["numeric", "ordinal", "categorical", "date", "parts", "text", "drop"]
Rate = Annotated[float, Field(ge=0, lt=1)]
Share = Annotated[float, Field(gt=0, le=1)]
Penalty = Annotated[float, Field(ge=0)]
Seed = Annotated[int, Field(ge=0, lt=2**31)]

METRICS: dict[Task, tuple[Metric, ...]] = {  # the first is the task's default
    "binary": ("auc", "gini", "logloss", "accuracy"),
    "multiclass": ("logloss", "auc", "accuracy"),
    "regression": ("rmse", "rmsle", "mae"),
}
SLICES = 5  # each fold's training rows are cut into this many, and each bag holds one out


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)


class FoldSettings(Section):
    kind: Literal["stratified", "plain", "group", "time"] = "stratified"
    count: Annotated[int, Field(ge=2, le=100)] = 5
    by: str = ""
    file: str = ""
    seed: Seed = 0

    @model_validator(mode="after")
    def _has_its_column(self) -> Self:
        if (self.kind in ("group", "time")) != bool(self.by):
            raise ValueError("folds.by names the column for folds.kind 'group' or 'time': set both")
        return self


class TreeSettings(Section):
    bags: Annotated[int, Field(ge=1, le=SLICES)] = 5
    rounds: PositiveInt = 5000
    learning_rate: PositiveFloat = 0.03
    leaves: Annotated[int, Field(ge=0, le=4096)] = 0
    leaf_rows: Annotated[int, Field(ge=0)] = 0
    feature_fraction: Share = 0.3
    bagging_fraction: Share = 0.85
    bins: Annotated[int, Field(ge=2, le=4095)] = 255
    l1: Penalty = 0.0
    l2: Penalty = 2.0
    count_together: list[str] = []


class StackSettings(Section):
    strength: Annotated[float, Field(ge=0, le=1)] = 0.4


class NetSettings(Section):
    bags: PositiveInt = 5
    epochs: PositiveInt = 60
    patience: PositiveInt = 3
    batch_size: PositiveInt = 1024
    learning_rate: PositiveFloat = 0.004
    l2: Penalty = 20.0
    dropout: Rate = 0.1
    swap_rate: Rate = 0.15


class EmbeddingSettings(NetSettings):
    fc_layers: list[PositiveInt] = [32]
    merge_layers: list[PositiveInt] = [64]


class HeadSettings(NetSettings):
    bags: Annotated[int, Field(ge=SLICES)] = 5  # dae_lightgbm needs every row held out by one
    learning_rate: PositiveFloat = 0.003
    swap_rate: Rate = 0.1
    hidden: list[PositiveInt] = [16]


class AutoencoderSettings(Section):
    hidden: Annotated[list[PositiveInt], Field(min_length=1)] = [256, 256, 256]
    shape: Literal["deep_stack", "bottleneck"] = "deep_stack"
    swap_rate: Rate = 0.25
    column_swap_rates: dict[str, Rate] = {}
    loss: Literal["mse", "mse_bce", "manners"] = "manners"
    epochs: PositiveInt = 30
    batch_size: PositiveInt = 512
    learning_rate: PositiveFloat = 0.003
    max_levels: Annotated[int, Field(ge=2)] = 128
    test_rows: bool = True
    variants: list[dict[str, Any]] = []

    def each(self) -> list["AutoencoderSettings"]:
        """The settings of every autoencoder: these, then these as each variant changes them."""
        shared = self.model_dump(exclude={"variants"})
        return [AutoencoderSettings(**shared | change) for change in [{}, *self.variants]]

    @model_validator(mode="after")
    def _variants_are_valid(self) -> Self:
        if self.variants:
            self.each()
        return self


class Outside(Section):
    oof: str
    test: str = ""
    column: str = ""


class BlendSettings(Section):
    method: Literal["weights", "mean", "rank"] = "weights"
    shrinkage: Penalty = 20.0
    outside: dict[str, Outside] = {}


class Config(Section):
    format: Literal[1] = 1

    # The competition
    slug: str = ""
    input: str = "input"
    train: str = "train.csv"
    test: str = "test.csv"
    sample_submission: str = "sample_submission.csv"
    id: str = ""
    target: str = "target"
    task: Task = "binary"
    metric: Metric = "auc"
    positive: str = ""
    submit: Literal["auto", "probabilities", "labels"] = "auto"
    missing: list[str] = []
    decimal: Literal["", ".", ","] = ""
    date_format: str = ""
    features: str = ""
    columns: dict[Role, list[str]] = {}
    folds: FoldSettings = FoldSettings()

    # The run
    preset: Literal["quick", "standard", "full"] = "standard"
    seed: Seed = 0
    device: str = "auto"
    cluster: str = ""
    memory_gb: Penalty = 0.0
    checkpoint_seconds: Penalty = 30.0
    demo: bool = False
    demo_train_rows: Annotated[int, Field(ge=500)] = 20_000
    demo_test_rows: PositiveInt = 30_000

    # The models
    learners: Annotated[list[str], Field(min_length=1)] = [
        "lightgbm",
        "embedding",
        "dae_net",
        "dae_lightgbm",
    ]
    scaling: Literal["gaussrank", "standard"] = "gaussrank"
    lightgbm: TreeSettings = TreeSettings()
    embedding: EmbeddingSettings = EmbeddingSettings()
    dae: AutoencoderSettings = AutoencoderSettings()
    dae_net: HeadSettings = HeadSettings()
    dae_lightgbm: StackSettings = StackSettings()
    blend: BlendSettings = BlendSettings()

    @model_validator(mode="after")
    def _settings_agree(self) -> Self:
        if self.metric not in METRICS[self.task]:
            choices = ", ".join(METRICS[self.task])
            raise ValueError(f"the metric of a {self.task} task is one of {choices}")
        if self.blend.method == "rank" and (self.metric not in ("gini", "auc") or self.labels):
            raise ValueError("blend.method 'rank' gives no probabilities: it suits gini and auc")
        return self

    @property
    def labels(self) -> bool:
        """Whether the submission holds class labels."""
        wanted = self.submit == "labels" or (self.submit == "auto" and self.metric == "accuracy")
        return wanted and self.task != "regression"
