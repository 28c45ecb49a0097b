"""model.json: which stored models a finished run is made of."""

from pathlib import Path
from typing import Self

from pydantic import BaseModel, ValidationError

from swapstack.errors import InputError
from swapstack.task.task import Task


class Manifest(BaseModel):
    """Only the run's own code reads it, but for `format`."""

    format: int = 3
    task: Task
    shares: dict[str, dict[str, float]]  # by learner: each stored model's share of its prediction
    stages: dict[str, dict[int, str]]  # by stage and target: the model that has seen the most rows
    jobs: list[str]  # every stored model that the run was made from
    libraries: dict[str, dict[str, str]]  # by learner or stage: the versions that fitted it

    @classmethod
    def load(cls, folder: Path) -> Self:
        try:
            return cls.model_validate_json((folder / "model.json").read_bytes())
        except OSError:
            raise InputError(f"{folder} holds no finished run. Name one with --output.") from None
        except ValidationError:
            raise InputError(f"{folder / 'model.json'} is damaged. Repeat the run.") from None
