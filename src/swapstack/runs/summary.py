"""What a finished run records, above all in summary.json, and the table that closes a run."""

import json
from pathlib import Path
from typing import ClassVar, Literal, Self

from pydantic import BaseModel, ValidationError, model_validator

from swapstack import files
from swapstack.ensemble.blend import Blend
from swapstack.errors import InputError
from swapstack.runs.folder import is_format1
from swapstack.table.submission import Form
from swapstack.task.decision import Decision
from swapstack.task.metrics import shown_name
from swapstack.task.task import Task


class Record(BaseModel):
    """One of a run's JSON files."""

    file: ClassVar[str]

    @classmethod
    def load(cls, folder: Path) -> Self:
        path = folder / cls.file
        try:
            if is_format1(folder):
                from swapstack.runs import format1

                return cls.model_validate(format1.record(path))
            return cls.model_validate_json(path.read_bytes())
        except OSError:
            raise InputError(f"{folder} holds no finished run: cannot read {path}.") from None
        except (ValidationError, json.JSONDecodeError):
            raise InputError(f"{path} is damaged. Repeat the run to mend it.") from None

    def save(self, folder: Path) -> None:
        files.write(folder / self.file, self.model_dump_json(indent=2))


class Manifest(Record):
    """Which stored models the run is made of. Only its own code reads this, but for `format`."""

    file = "model.json"

    format: int = 3
    task: Task
    shares: dict[str, dict[str, float]]  # by learner: each stored model's share of its prediction
    stages: dict[str, dict[int, str]]  # by stage and target: the model that has seen the most rows
    jobs: list[str]  # every stored model that the run was made from
    libraries: dict[str, dict[str, str]]  # by learner or stage: the versions that fitted it


class Answers(Record):
    """All that turns the learners' predictions into a submission."""

    file = "blend.json"

    task: Task
    blend: Blend
    decision: Decision
    fold_names: list[str]  # if empty, oof.csv has them
    in_time: bool = False
    form: Form


class Scores(BaseModel):
    """A score is null where the rows cannot give one, as for AUC on a single class."""

    score: float | None  # of the pooled out-of-fold predictions
    folds: list[float | None] = []
    spread: float | None = None  # the standard deviation over the folds
    seconds: float = 0.0


class Training(BaseModel):
    """What a summary says of how the predictions were made."""

    demo: bool = False
    seconds: dict[str, float] = {}  # of every learner and stage
    device: str | list[str] = ""
    code: dict[str, str] = {}  # a hash of each of the user's files


class Summary(Training, Record):
    file = "summary.json"

    format: Literal[1, 2] = 2
    metric: str
    higher_is_better: bool = True
    models: dict[str, Scores]  # the learners, then `blend`
    weights: dict[str, float] = {}  # in the blend that predicts the test rows
    folds: str = ""  # a hash of which rows are scored together
    submission_sha256: str | None = None  # of the submission that these scores belong to

    @model_validator(mode="after")
    def _whole(self) -> Self:
        if "blend" not in self.models:
            raise ValueError("there is no blend")
        return self

    def describe(self) -> str:
        score = self.models["blend"].score
        return f"cv {shown_name(self.metric)} {'unknown' if score is None else f'{score:.5f}'}"


def read_summary(folder: Path) -> Summary:
    return Summary.load(folder)


def closing_table(summary: Summary) -> str:
    width = max(14, *(len(name) + 1 for name in [*summary.models, *summary.seconds]))
    metric = shown_name(summary.metric)
    digits = max(12, len(metric))

    def line(name: str, score: str, spread: str, weight: str, seconds: str) -> str:
        return f"{name:<{width}}{score:>{digits}} {spread:>11}{weight:>8}{seconds:>9}"

    corner = "demo data" if summary.demo else ""
    lines = [line(corner, metric, "fold sd", "weight", "seconds")]
    for name, seconds in summary.seconds.items():
        if name not in summary.models:  # a stage
            lines.append(line(name, "", "", "", f"{seconds:.1f}"))
    for name, model in summary.models.items():
        score, spread = ("-" if x is None else f"{x:.4f}" for x in (model.score, model.spread))
        weight = f"{summary.weights[name]:.2f}" if name in summary.weights else ""
        lines.append(line(name, score, spread, weight, f"{model.seconds:.1f}"))
    return "\n".join(lines)


def announce(folder: Path, submission: Path | None) -> None:
    """Print the run's scores, and copy its submission to where it is wanted."""
    print(f"{closing_table(read_summary(folder))}\nReport: {folder / 'report.html'}")
    if submission and (folder / "submission.csv").exists():
        files.write_keeping(submission, (folder / "submission.csv").read_bytes())
        print(f"Submission: {submission}")
