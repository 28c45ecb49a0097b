"""model.json: all that it takes, with the files in models/, to score new rows. No pickle."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel

from swapstack.config.settings import Config
from swapstack.data.dataset import Dataset
from swapstack.data.table import Schema
from swapstack.data.target import Target
from swapstack.errors import InputError
from swapstack.learners.base import Part
from swapstack.pipeline.blend import Blend
from swapstack.pipeline.stages import Stages, with_needs
from swapstack.pipeline.submission import Form

FORMAT = 1


class Model(BaseModel):
    format: int = FORMAT
    config: Config
    header: list[str]
    feature_code: str
    columns: Schema
    encoder: dict[str, Any]
    target: Target
    form: Form
    fits: int  # how many folds were fitted
    parts: dict[str, dict[str, Part]]  # by stage, in order of need; then by file in models/
    learners: list[str]  # those in the blend
    blends: dict[int, dict[str, list[Any]]]  # for the folds whose mean predicts new rows

    @classmethod
    def of(
        cls,
        config: Config,
        dataset: Dataset,
        stages: Stages,
        learners: Sequence[str],
        blends: Mapping[int, Blend],
        form: Form,
    ) -> Self:
        return cls(
            config=config,
            header=dataset.header,
            feature_code=dataset.feature_code,
            columns=dataset.table.schema,
            encoder=stages.data.encoder.to_json(),
            target=dataset.target,
            form=form,
            fits=len(dataset.folds),
            parts={
                name: {path.name: part for part, path in stages.paths(name).items()}
                for name in with_needs(learners)
            },
            learners=list(learners),
            blends={
                k: {name: array.tolist() for name, array in vars(blends[k]).items()}
                for k in dataset.folds.final
            },
        )

    @classmethod
    def load(cls, folder: Path) -> Self:
        path = folder / "model.json"
        try:
            stored = json.loads(path.read_bytes())
            if stored["format"] == FORMAT:
                return cls(**stored)
        except OSError:
            raise InputError(f"{folder} holds no finished run. Name one with --output.") from None
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(f"{path} is damaged ({error}). Repeat the run to mend it.") from None
        raise InputError(f"{path} has format {stored['format']}, not {FORMAT}. Upgrade swapstack.")
