"""Work out a competition from its files. Each finding comes with the reason for it."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from swapstack.config.settings import Config
from swapstack.errors import InputError
from swapstack.guess.findings import Findings
from swapstack.guess.infer_task import infer_task
from swapstack.guess.roles import assign_roles, by_role, infer_role, named_like_code
from swapstack.guess.split import find_split
from swapstack.table import values
from swapstack.table.cells import typed
from swapstack.table.ids import refuse_totals
from swapstack.table.read import markers, read, read_together, require
from swapstack.table.sample import id_column
from swapstack.table.target import known_labels

SENTINELS = (-1, -9, -99, -999, -9999, -99999)


def infer(found: Findings, frames: Mapping[str, Any], config: Config) -> None:
    """`frames` holds paths or frames. `config` has the user's settings over the defaults."""
    rows = frames.get("sample_submission")
    sample = pd.DataFrame() if rows is None else read(rows, "the sample submission", all_text=True)
    sources = {"the training frame": frames["train"], "the test frame": frames.get("test")}
    index = config.id or id_column(sample, "")
    named = config.targets if "target" in found.chosen else []
    train, *tests = files = read_together(
        {label: rows for label, rows in sources.items() if rows is not None},
        names=[*named, config.id, config.weight],
        index=index,
        decimal=config.decimal,
    )
    test = tests[0] if tests else None
    spelling = {name.casefold(): name for name in train}
    sample = sample.rename(columns=lambda name: spelling.get(name.casefold(), name))
    for frame in files:
        refuse_totals(frame, index)

    targets = _targets(found, train.drop(columns=config.weight, errors="ignore"), test, sample)
    labels = [known_labels(train[name], config.missing) for name in targets]
    files = [frame.drop(columns=[*targets, config.weight], errors="ignore") for frame in files]
    id_name = _id(found, files[0], test, sample)
    if list(sample) == [id_name]:
        raise InputError(
            f"{sample.attrs['source']} has only the column {id_name!r}, and none for the "
            "predictions. Add that column, or remove the file."
        )
    answers = sample.drop(columns=id_column(sample, id_name), errors="ignore")
    infer_task(found, labels, answers, test is not None)

    missing = _markers([frame.drop(columns=id_name, errors="ignore") for frame in files])
    missing = found.note("missing", missing, "besides empty cells, and NA among numbers")
    for frame in files:
        for name in frame.columns.difference([id_name]):
            if texts := markers(config.missing if "missing" in found.chosen else missing, name):
                cells = pa.chunked_array([pa.array(frame[name], from_pandas=True)])
                frame[name] = typed(cells, False, texts, ".")
    _columns(found, files[0], files[1] if tests else None, id_name, config)


def _targets(
    found: Findings, train: pd.DataFrame, test: pd.DataFrame | None, sample: pd.DataFrame
) -> list[str]:
    absent = [] if test is None else [name for name in train if name not in test]
    submitted = [n for n in absent or train if n in sample and n != id_column(sample, "")]
    named = [n for n in absent or train if n.casefold() in ("target", "label", "class", "y")]
    clues = {"not in the test file": absent, "in the sample submission": submitted}
    clues["by its name"] = named
    if not absent:
        clues["a guess, the last column: --target settles it"] = list(train)[-1:]
    for reason, names in clues.items():
        if len(names) == 1 or (names and names is submitted) or "target" in found.chosen:
            target = found.note("target", names[0] if len(names) == 1 else names, reason)
            names = [target] if isinstance(target, str) else target
            return [str(require(train, str(name), "Correct --target.").name) for name in names]
    raise InputError(f"The test file lacks {', '.join(absent)}. Name the target with --target.")


def _id(
    found: Findings, train: pd.DataFrame, test: pd.DataFrame | None, sample: pd.DataFrame
) -> str:
    shared = [name for name in train if test is None or name in test]
    unique = [name for name in shared if values.sample(train[name], 1000).is_unique]
    unique = [name for name in unique if train[name].is_unique and not train[name].hasnans]
    # A column that is plainly the id is taken even if it repeats, so that the run reports that.
    names = [name for name in shared if name in sample or name.casefold() == "id"]
    names += [name for name in unique if named_like_code(name)]
    first_is_unique = bool(unique) and unique[0] == shared[0] and "id" not in found.chosen
    if not names and first_is_unique and infer_role(train[unique[0]])[0] == "drop":
        names = unique
    return found.note("id", names[0] if names else "", "" if names else "none: rows are numbered")


def _markers(files: list[pd.DataFrame]) -> list[str] | dict[str, list[str]]:
    """A question mark; and -1, -999 or the like where it is a column's only negative number.

    They are listed by column if a marker of one column could be a real value in another.
    """
    everywhere, own, lowest = set[str](), dict[str, list[str]](), 0.0
    for name in files[0]:
        columns = [frame[name] for frame in files if name in frame]
        if columns[0].dtype == "category":
            everywhere |= {"?"} & set(columns[0].cat.categories)
            continue
        numbers = np.concatenate([values.numbers_and_words(column)[0] for column in columns])
        negative = set(np.unique(numbers[numbers < 0]).tolist())
        # -1 is real among -1, 0 and 1, and wherever empty cells already mark what is missing.
        signs = np.nanmax(numbers, initial=0) <= 1 and not np.nansum(numbers % 1)
        signs = signs and not named_like_code(name)
        real = negative == {-1} and (signs or np.isnan(numbers).any())
        if len(negative) == 1 and min(negative) in SENTINELS and not real:
            own[name] = [f"{min(negative):.0f}"]
        else:
            lowest = min([lowest, *negative])
    sentinels = {texts[0] for texts in own.values()}
    if all(int(text) < 2 * lowest for text in sentinels):
        return sorted(everywhere | sentinels)
    return ({"*": sorted(everywhere)} if everywhere else {}) | own


def _columns(
    found: Findings, train: pd.DataFrame, test: pd.DataFrame | None, id_name: str, config: Config
) -> None:
    """The roles, and folds that imitate the way the test rows were split off."""
    assigned = assign_roles(train, test, config.columns, id_name)
    roles = {name: role for name, (role, _) in assigned.items()}
    found.column_notes = {name: note for name, (_, note) in assigned.items() if note}
    if not any(f"folds.{key}" in found.chosen for key in ("kind", "by", "file", "splitter")):
        kind, by, reason = find_split(train, test, roles, config.date_format)
        found.note("folds.kind", kind, reason)
        if by:
            found.note("folds.by", by)
        unlisted = not any(by in names for names in config.columns.values())
        if kind == "group" and roles.get(by) == "categorical" and unlisted:
            roles[by], found.column_notes[by] = "drop", "it makes the folds"
    for role, names in by_role(roles).items():
        # Keep what the user listed and no file has: patterns, and the columns of add_features.
        others = [name for name in config.columns.get(role, []) if name not in train]
        found.settings[f"columns.{role}"] = names + others
