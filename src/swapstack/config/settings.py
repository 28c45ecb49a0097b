"""The settings of a competition and a run. Each learner's own are in its file.

TOML has no null, so an empty string means "none". docs/settings.md explains each one.
"""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, PositiveInt, model_validator

TaskKind = Literal["binary", "multiclass", "regression"]
Role = Literal["numeric", "ordinal", "categorical", "code", "date", "parts", "text", "drop"]
NonNegative = Annotated[float, Field(ge=0)]
Seed = Annotated[int, Field(ge=0, lt=2**31)]

FORMAT = 2


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)


class FoldSettings(Section):
    kind: Literal["stratified", "plain", "group", "blocks", "time"] = "stratified"
    count: Annotated[int, Field(ge=2, le=100)] = 5
    by: str = ""
    new: Annotated[float, Field(gt=0, le=1)] = 1.0
    span: NonNegative = 0.0
    horizon: NonNegative = 0.0
    gap: NonNegative = 0.0
    series: list[str] = []
    file: str = ""
    splitter: str = ""
    seed: Seed = 0

    @model_validator(mode="after")
    def _has_its_column(self) -> Self:
        if self.file and self.splitter:
            raise ValueError("folds.file and folds.splitter both give the folds: set one")
        if (self.kind in ("group", "blocks", "time")) != bool(self.by) and not self.splitter:
            raise ValueError(
                "folds.by is the column of 'group', 'blocks' or 'time' folds: set both"
            )
        if self.kind == "blocks" and not self.span:
            raise ValueError("folds.kind 'blocks' needs folds.span, the length of a block")
        return self


class Join(Section):
    file: str  # a name in the input folder, or a path
    on: Annotated[list[str], Field(min_length=1)]


class Outside(Section):
    oof: str
    test: str = ""
    column: str = ""


class BlendSettings(Section):
    method: Literal["weights", "mean", "rank"] = "weights"
    outside: dict[str, Outside] = {}


class Config(Section):
    # Any further table holds the settings of the learner, or feature stage, of that name.
    model_config = ConfigDict(extra="allow")
    format: Literal[2] = 2

    # The competition
    slug: str = ""
    input: str = "input"
    train: str = "train.csv"
    test: str = "test.csv"
    sample_submission: str = "sample_submission.csv"
    extra: list[str] = []
    join: list[Join] = []
    id: str = ""
    target: str | Annotated[list[str], Field(min_length=1)] = "target"
    weight: str = ""
    task: TaskKind = "binary"
    metric: str = "auc"
    positive: str = ""
    submit: Literal["auto", "probabilities", "labels"] = "auto"
    missing: list[str] | dict[str, list[str]] = []  # for all columns, or by column
    allow_drift: list[str] = []
    decimal: Literal["", ".", ","] = ""
    date_format: str = ""
    features: str = ""
    columns: dict[Role, list[str]] = {}
    folds: FoldSettings = FoldSettings()

    # The run
    preset: Literal["quick", "standard", "full"] = "standard"
    seed: Seed = 0
    device: str = "auto"
    workers: Annotated[int, Field(ge=0)] = 0
    cluster: str = ""
    memory_gb: NonNegative = 0.0
    checkpoint_seconds: NonNegative = 30.0
    demo: bool = False
    demo_train_rows: Annotated[int, Field(ge=500)] = 20_000
    demo_test_rows: PositiveInt = 30_000

    # The models
    learners: list[str] = []  # the preset names them
    stages: list[str] = []  # whose columns every learner gets
    seeds: PositiveInt = 1
    refit: bool = True
    scaling: Literal["gaussrank", "standard"] = "gaussrank"
    target_encode: Literal["pairs"] | list[str | list[str]] = []
    blend: BlendSettings = BlendSettings()

    @property
    def targets(self) -> list[str]:
        return [self.target] if isinstance(self.target, str) else self.target

    @property
    def tables(self) -> dict[str, Any]:
        """The learners' settings, by name."""
        return self.model_extra or {}
