"""The submission: the form that the sample asks for, and the check against it."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from pydantic import BaseModel

from swapstack.config.settings import Config
from swapstack.data.ids import row_ids
from swapstack.data.read import read
from swapstack.data.sample import class_columns, id_column
from swapstack.data.sources import Source, locate
from swapstack.data.target import Target
from swapstack.errors import InputError, RunError
from swapstack.progress import say


class Form(BaseModel):
    header: list[str]
    id: str  # the header's id column, if it has one
    classes: dict[str, int] = {}  # where there is a column for each class, its class
    labels: bool = False
    first_row: int = 0  # where the test file has no ids, the number that the sample starts from

    def fill(self, ids: pd.Index, predictions: np.ndarray, target: Target) -> pd.DataFrame:
        if not np.isfinite(target.to_user(predictions)).all():
            raise RunError("Some predictions are not finite, so no submission was written.")
        if self.classes:
            by_class = target.by_class(predictions)
            columns = {name: by_class[:, k] for name, k in self.classes.items()}
        elif self.labels:
            labels = np.array(target.classes, object)[target.by_class(predictions).argmax(1)]
            columns = dict.fromkeys(self.header, labels)
        else:
            columns = dict.fromkeys(self.header, target.to_user(predictions)[:, 0])
        return pd.DataFrame(
            {name: ids if name == self.id else columns[name] for name in self.header}
        )


@dataclass(frozen=True)
class Sample:
    """A form, with the ids that it lists and the test row that each stands for."""

    form: Form
    ids: pd.Index
    rows: np.ndarray


def find_sample(config: Config) -> Source | None:
    """The default name may be absent. One that the user chose may not."""
    name = config.sample_submission
    source = locate(Path(config.input), name) if name and config.test else None
    if name and config.test and not source and name != Config().sample_submission:
        raise InputError(f"There is no {name} in {config.input}. Correct `sample_submission`.")
    return source


def read_sample(config: Config, target: Target, test_ids: pd.Index) -> Sample:
    """What to submit. With no sample, that is the id, then the target or a column per class."""
    rows, source = np.arange(len(test_ids)), find_sample(config)
    if source is None:
        wide = target.task == "multiclass" and not config.labels
        classes = {name: k for k, name in enumerate(target.classes)} if wide else {}
        header = [str(test_ids.name), *(classes or [config.target])]
        return Sample(
            Form(header=header, id=header[0], classes=classes, labels=config.labels), test_ids, rows
        )

    sample = read(source, all_text=True)
    if len(sample) != len(test_ids):
        raise InputError(f"{source} has {len(sample)} rows, and the test file has {len(test_ids)}.")
    name = id_column(sample, config.id)
    ids = row_ids(sample, name)
    if config.id and name:
        rows = test_ids.get_indexer(ids)
        if (rows < 0).any():
            raise InputError(
                f"{source} lists the id {ids[rows < 0][0]!r}, which the test file lacks."
            )
        if name.casefold() != config.id.casefold():
            say(
                f"{source} calls the id column {name!r}, not {config.id!r}. So will the submission."
            )

    answers = [column for column in sample if column != name]
    classes = class_columns(answers, target.classes) if len(answers) > 1 else {}
    if not classes and (len(answers) != 1 or (target.task == "multiclass" and not config.labels)):
        raise InputError(
            f"{source} asks for {answers}, which does not suit a {target.task} task scored by "
            f'{target.metric}. Correct `task` or `metric`, or set submit = "labels".'
        )
    form = Form(header=list(sample), id=name, classes=classes, labels=config.labels)
    form.first_row = int(ids[0]) if not config.id and ids[0].isdecimal() else 0
    return Sample(form, ids, rows)
