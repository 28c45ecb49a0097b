"""Tables of predictions, such as oof.csv and test.csv: a run's own, or a teammate's."""

import csv
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from swapstack import files
from swapstack.ensemble.predictions import Predictions
from swapstack.errors import InputError, suggest
from swapstack.table.read import read
from swapstack.table.sources import reading
from swapstack.table.values import numbers_and_words
from swapstack.table.write import to_csv
from swapstack.task.task import Task

CHUNK_ROWS = 50_000


def write_tables(folder: Path, p: Predictions) -> None:
    """oof.csv and test.csv. The numbers keep every digit."""
    known: dict[str, np.ndarray] = {}
    for name, target, y in zip(target_columns(p.task), p.task.targets, p.y.T, strict=True):
        known[name] = np.array(target.classes, object)[y.astype(int)] if target.classes else y
    known["fold"] = np.array([*p.fold_names, None], object)[p.fold]
    if p.weight is not None:
        known["weight"] = p.weight
    for file, ids, leading, models in [
        ("oof.csv", p.ids, known, p.oof),
        ("test.csv", p.test_ids, {}, p.test),
    ]:
        columns = {ids.name: ids, **leading}
        for model, predictions in models.items():
            columns |= dict(zip(p.task.columns(model), predictions.T, strict=True))
        with files.atomic(folder / file) as output:
            for start in range(0, len(ids) or 1, CHUNK_ROWS):
                chunk = {name: cells[start : start + CHUNK_ROWS] for name, cells in columns.items()}
                output.write(to_csv(pd.DataFrame(chunk), header=not start))


def read_table(path: Path, id_name: str, task: Task, top: bool = False) -> pd.DataFrame:
    """Indexed by id: the first column, if `id_name` is empty. `top` needs only the header."""
    if not id_name:
        with reading(path), path.open(encoding="utf-8-sig", errors="replace") as file:
            id_name = next(csv.reader(file), ["id"])[0]
    text = [id_name, "id", "fold", *(target_columns(task) if task.kind != "regression" else [])]
    frame = pd.DataFrame()
    if path.suffix == ".csv":  # a plain file needs none of the general reader's slow care
        types = pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(text, pa.string()))
        with reading(path), suppress(pa.ArrowInvalid, UnicodeError):
            table = (
                pyarrow.csv.open_csv(path, convert_options=types).schema.empty_table()
                if top
                else pyarrow.csv.read_csv(path, convert_options=types)
            )
            frame = table.to_pandas(split_blocks=True)
    if not {id_name, "id"} & {*frame} or "" in frame or frame.columns.has_duplicates:
        frame = read(path, text=text, index=id_name)
    if (name := id_name if id_name in frame else "id") not in frame:
        raise InputError(
            f"{path} has no column {id_name!r}. Predictions are matched by id: add it."
        )
    frame.index = pd.Index(frame.pop(name).astype(str), name=id_name)
    frame.attrs["source"] = str(path)
    return frame


def rows_of(ids: pd.Index, among: pd.Index, source: object) -> np.ndarray | slice:
    """Where each of `ids` is."""
    if among.equals(ids):
        return slice(None)
    if among.has_duplicates:
        raise InputError(
            f"{source} repeats the id {among[among.duplicated()][0]!r}. Remove that row."
        )
    if (absent := (rows := among.get_indexer(ids)) < 0).any():
        raise InputError(
            f"{source} lacks {absent.sum()} ids, such as {ids[absent][0]!r}. "
            "Every member needs predictions for the same rows."
        )
    return rows


def numbers(frame: pd.DataFrame, names: list[str]) -> np.ndarray:
    """`(rows, names)`, with NaN for a cell that is no number."""
    for name in names:
        if name not in frame:
            raise InputError(
                f"{frame.attrs['source']} has no column {name!r}.{suggest(name, frame)}"
            )
    return np.column_stack([numbers_and_words(frame[name])[0] for name in names])


def target_columns(task: Task) -> list[str]:
    return task.columns("target") if len(task.targets) > 1 else ["target"]


def prediction_columns(frame: pd.DataFrame, task: Task) -> list[str]:
    """Those that are left without the folds, weights and targets. A submission has only these."""
    names = [str(name) for name in frame if name not in ("fold", "weight")]
    known = [*target_columns(task), *(target.name for target in task.targets)]
    return [name for name in names if name not in known] or names


def model_names(frame: pd.DataFrame, task: Task) -> list[str]:
    """The models that have all their columns, named as in oof.csv."""
    ending, columns = task.columns("")[0], prediction_columns(frame, task)
    found = [name.removesuffix(ending) for name in columns if name.endswith(ending)]
    return [name for name in found if {*task.columns(name)} <= {*columns}]


def read_y(frame: pd.DataFrame, task: Task) -> np.ndarray:
    """From the target columns. A class may be respelt, as 1.0 for 1; an unknown one is NaN."""
    if task.kind == "regression":
        return numbers(frame, target_columns(task))

    def plain(label: object) -> object:
        text = str(label).strip().casefold()
        with suppress(ValueError):
            return float({"true": "1", "false": "0"}.get(text, text))
        return text

    y = []
    for name, target in zip(target_columns(task), task.targets, strict=True):
        codes, written = pd.factorize(frame[name], use_na_sentinel=False)
        known = {
            key: k for spell in (plain, str) for k, key in enumerate(map(spell, target.classes))
        }
        y.append(
            np.array([known.get(w, known.get(plain(w), np.nan)) for w in written], float)[codes]
        )
    return np.column_stack(y)


def read_folds(frame: pd.DataFrame, names: list[str] | None = None) -> tuple[np.ndarray, list[str]]:
    """Each row's place in the folds' names, or -1; and those names."""
    codes, written = pd.factorize(frame["fold"])
    if names is None:
        names = sorted({str(name) for name in written} - {"", "-1"}, key=lambda n: (len(n), n))
    return np.append(pd.Index(names).get_indexer(written.astype(str)), -1)[codes], names
