"""The submission: the form that the sample asks for, and how to fill it in."""

import io
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from pydantic import BaseModel

from swapstack.config.settings import Config
from swapstack.errors import InputError, RunError
from swapstack.progress import say
from swapstack.table import values
from swapstack.table.ids import row_ids, row_numbers
from swapstack.table.read import read
from swapstack.table.sources import Source, locate, reading
from swapstack.task.decision import Decision
from swapstack.task.task import Task


class Form(BaseModel):
    header: list[str]
    id: str  # the header's id column, if it has one
    classes: dict[str, int] = {}  # the class of each column that holds one's probability
    targets: dict[str, int] = {}  # the target of each column, where there are several
    labels: bool = False
    first_row: int = 0  # where the test file has no ids, the number that the sample starts from
    # The sample's ids and the test row of each, where they differ from the test file's.
    ids: list[str] = []
    rows: list[int] = []

    def fill(
        self, ids: pd.Index, predictions: np.ndarray, task: Task, decision: Decision
    ) -> pd.DataFrame:
        if not np.isfinite(predictions).all():
            raise RunError("Some predictions are not finite, so no submission was written.")
        answers = predictions
        if self.classes and task.kind == "binary":
            answers = np.hstack([1 - predictions, predictions])
        elif self.labels and not self.classes:
            answers = _spelt(task, decision(task, predictions))
        place = self.classes or self.targets
        return pd.DataFrame(
            {
                name: ids if name == self.id else answers[:, place.get(name, 0)]
                for name in self.header
            }
        )

    def submission(
        self, test_ids: pd.Index, test: np.ndarray, task: Task, decision: Decision
    ) -> pd.DataFrame:
        """The test file's answers, with the sample's ids and order."""
        ids = pd.Index(self.ids) if self.ids else test_ids
        return self.fill(ids, test[self.rows] if self.rows else test, task, decision)

    def follow(self, ids: pd.Index, test_ids: pd.Index) -> None:
        """Take up the sample's ids: by id if they are the test file's, and else by position."""
        if not ids.equals(test_ids):
            rows = test_ids.get_indexer(ids)
            self.ids = ids.tolist()
            self.rows = rows.tolist() if (rows >= 0).all() else []


def to_csv(frame: pd.DataFrame, header: bool = True) -> bytes:
    """
    >>> to_csv(pd.DataFrame({"id": ["007"], "a,b": [0.5]}))
    b'id,"a,b"\\n007,0.5\\n'
    """
    table = pa.table([pa.array(column) for _, column in frame.items()], names=list(frame))
    body = io.BytesIO()
    try:  # Arrow is ten times as fast as pandas, but quotes every text or none
        pyarrow.csv.write_csv(
            table, body, pyarrow.csv.WriteOptions(include_header=False, quoting_style="none")
        )
    except pa.ArrowInvalid:
        body = io.BytesIO()
        pyarrow.csv.write_csv(table, body, pyarrow.csv.WriteOptions(include_header=False))
    names = frame.iloc[:0].to_csv(index=False, header=header, lineterminator="\n")
    return names.encode() + body.getvalue()


def find_sample(config: Config) -> Source | None:
    """The default name may be absent. One that the user chose may not."""
    name = config.sample_submission
    if not (name and config.test):
        return None
    source = locate(Path(config.input), name)
    if source is None and name != Config().sample_submission:
        raise InputError(f"There is no {name} in {config.input}. Correct `sample_submission`.")
    return source


def wants_labels(config: Config, task: Task) -> bool:
    if config.submit == "auto" or task.kind == "regression":
        return task.scorer.labels
    return config.submit == "labels"


def read_form(config: Config, task: Task, test_ids: pd.Index, sample: Any = None) -> Form:
    """What to submit. With no sample, that is the id, then the targets or a column per class."""
    _check_labels(task)
    labels = wants_labels(config, task)
    targets = [target.name for target in task.targets]
    source = find_sample(config) if sample is None else sample
    if source is None or not len(test_ids):
        wide = task.kind == "multiclass" and not labels
        answers = task.targets[0].classes if wide else targets
        place = {name: k for k, name in enumerate(answers)}
        form = Form(header=[str(test_ids.name), *answers], id=str(test_ids.name), labels=labels)
        return form.model_copy(update={"classes" if wide else "targets": place})

    sample = read(source, all_text=True)
    if not _id(sample, config.id, targets, test_ids):  # the ids may have no header
        sample = read(source, all_text=True, index=str(test_ids.name))
    where = "sample_submission" if hasattr(source, "columns") else str(source)
    if len(sample) != len(test_ids):
        raise InputError(f"{where} has {len(sample)} rows, and the test file has {len(test_ids)}.")
    form = Form(header=list(sample), id=_id(sample, config.id, targets, test_ids), labels=labels)
    _place_answers(form, task, where)
    if form.id:
        with reading(where):
            ids = row_ids(sample, form.id)
        _match_rows(form, ids, test_ids, bool(config.id), where)
        if config.id == test_ids.name and form.id.casefold() != config.id.casefold():
            say(f"The submission calls the id column {form.id!r}, as {where} does.")
    return form


def id_column(sample: pd.DataFrame, name: str) -> str:
    """The sample's id column: by its name, or else the first whose values never repeat."""
    if sample.shape[1] < 2:
        return ""
    named = [column for column in sample if column.casefold() in (name.casefold(), "id")]
    unique = [column for column in sample if sample[column].is_unique]
    alike = [column for column in unique if column.casefold().endswith(name.casefold() or "id")]
    return str([*named, *alike, *unique, sample.columns[0]][0])


def class_columns(names: Sequence[str], classes: Sequence[str]) -> dict[str, int]:
    """Each column's class, if there is one column for each, named as it is or ending with it.

    >>> class_columns(["Status_CL", "Status_C"], ["C", "CL"])
    {'Status_CL': 1, 'Status_C': 0}
    """
    spelt = values.levels(pd.Series(list(classes), dtype=object))[1]
    for pattern in ("{}", "(?i).*(?<![a-z0-9]){}", "(?i).*{}"):
        found = {
            name: k
            for name in names
            for k in sorted(range(len(classes)), key=lambda k: len(classes[k]))  # the longest wins
            if any(re.fullmatch(pattern.format(re.escape(c)), name) for c in (classes[k], spelt[k]))
        }
        if len(found) == len(names) and sorted(found.values()) == list(range(len(classes))):
            return found
    return {}


def _id(sample: pd.DataFrame, name: str, targets: list[str], test_ids: pd.Index) -> str:
    """A sample of one column may hold only ids, and one of several targets may hold none."""
    found = id_column(sample, name)
    if sample.shape[1] == 1:
        only = str(sample.columns[0])
        if only.casefold() in (name.casefold(), "id") or set(sample[only]) == set(test_ids):
            found = only
    return "" if found in targets else found


def _match_rows(form: Form, ids: pd.Index, test_ids: pd.Index, has_id: bool, where: str) -> None:
    """Pair the sample's rows with the test file's: by id, or else by row number."""
    if has_id:
        unknown = ids[test_ids.get_indexer(ids) < 0]
        if len(unknown):
            raise InputError(f"{where} lists the id {unknown[0]!r}, which the test file lacks.")
        form.follow(ids, test_ids)
        return
    rows = row_numbers(ids)
    if rows is None:
        raise InputError(
            f"The ids of {where}, such as {ids[0]!r} in column {form.id!r}, are neither row "
            "numbers nor in the test file, so its rows cannot be matched with certainty. Say how "
            'the test file\'s columns make them, as in id = "{Store}_{Date}". If the rows are in '
            f'one order, copy that column into the test file and set id = "{{{form.id}}}".'
        )
    if not ids.equals(test_ids):
        form.ids, form.rows = ids.tolist(), rows.tolist()
    first = ids[rows.argmin()]
    form.first_row = int(first) if first.isdecimal() else 0


def _place_answers(form: Form, task: Task, where: str) -> None:
    answers = [name for name in form.header if name != form.id]
    classes = task.targets[0].classes
    if len(task.targets) > 1:
        form.targets = class_columns(answers, [target.name for target in task.targets])
    elif len(answers) > 1:
        form.classes = class_columns(answers, classes)
    elif task.kind == "binary" and answers and not form.labels:
        # A header such as `fraud` says whose probability it wants, whichever class is positive.
        named = answers[0].casefold()
        if named == classes[0].casefold() != task.targets[0].name.casefold():
            form.classes = {answers[0]: 0}
            say(f"The submission holds the probability of {classes[0]!r}, as {where} asks.")
    one_will_do = len(task.targets) == 1 and (task.kind != "multiclass" or form.labels)
    if not answers:
        raise InputError(
            f"{where} has only the id column {form.id!r}. Add a column for the predictions, or "
            'set sample_submission = "".'
        )
    if not (form.classes or form.targets or (one_will_do and len(answers) == 1)):
        raise InputError(
            f"{where} asks for {answers}, which does not suit a {task.kind} task scored by "
            f'{task.metric}. Correct `target`, `task` or `metric`, or set submit = "labels".'
        )


def _check_labels(task: Task) -> None:
    """Refuse classes that the metric's answers cannot express."""
    classes, name = task.targets[0].classes, task.targets[0].name
    words = pd.to_numeric(pd.Series(classes, dtype=object), errors="coerce").isna().any()
    if task.scorer.ordered and task.kind == "multiclass" and words:
        raise InputError(
            f"{task.metric} needs the order of the classes, and column {name!r} has words "
            f"({', '.join(classes[:6])}). Write them as numbers."
        )


def _spelt(task: Task, labels: np.ndarray) -> np.ndarray:
    """Labels as the user writes them. The top k share one cell, with spaces between."""
    if task.kind == "regression":
        return labels
    spellings = [np.array(target.classes, object) for target in task.targets]
    if labels.shape[1] > len(spellings):
        return np.array([" ".join(top) for top in spellings[0][labels]], object)[:, None]
    return np.column_stack([own[k] for own, k in zip(spellings, labels.T, strict=True)])
