"""Work out what a competition asks from its files: the target, the id, the task and the metric."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from swapstack.config.load import Layer, validate
from swapstack.config.settings import Config
from swapstack.errors import InputError
from swapstack.guess.findings import Findings, dotted, nested
from swapstack.guess.roles import infer_role, is_counter, named_like_code
from swapstack.table import values
from swapstack.table.ids import refuse_totals
from swapstack.table.read import is_path, read, read_together, require
from swapstack.table.sources import TableError, reading
from swapstack.table.submission import class_columns, id_column
from swapstack.table.target import MAX_CLASSES, fit_target, known_labels
from swapstack.task.metrics import DEFAULT_METRIC, get_metric

SENTINELS = (-1, -9, -99, -999, -9999, -99999)
MAX_WHOLE_NUMBER_CLASSES = 20
YES_NO = ["yes no", "y n", "true false", "t f", "positive negative", "pos neg", "presence absence"]
YES_NO += ["present absent", "success failure", "on off", "ja nein", "oui non", "si no", "sí no"]


def infer_settings(frames: Mapping[str, Any], layer: Layer) -> Layer:
    """What `infer` finds in these frames or paths, if `layer` holds the user's settings."""
    found = Findings(dotted(layer))
    infer(found, frames, validate(layer))
    found.tell()
    return nested(found.settings)


def infer(found: Findings, frames: Mapping[str, Any], config: Config) -> None:
    """`frames` holds paths or frames. `config` has the user's settings over the defaults."""
    source = frames.get("sample_submission")
    sample_name = str(source) if is_path(source) else "sample_submission"
    sample = pd.DataFrame() if source is None else read(source, sample_name, all_text=True)
    sources = {"the training frame": frames["train"], "the test frame": frames.get("test")}
    index = config.id or id_column(sample, "")
    named = config.targets if "target" in found.chosen else []
    sheets = read_together(
        {label: rows for label, rows in sources.items() if rows is not None},
        names=[*named, config.id, config.weight],
        index=index,
        decimal=config.decimal,
    )
    for sheet in sheets:
        with reading(sheet.source):
            refuse_totals(sheet.frame, index)
    files = [sheet.frame.drop(columns=config.weight, errors="ignore") for sheet in sheets]
    train = files[0]
    test = files[1] if len(files) > 1 else None
    spelling = {name.casefold(): name for name in train}
    sample = sample.rename(columns=lambda name: spelling.get(name.casefold(), name))

    with reading(sheets[0].source):
        targets = _targets(found, train, test, sample)
        id_name = config.id or _id(train.drop(columns=targets), test, sample)
        id_name = found.note("id", id_name, "" if id_name else "none: rows are numbered")
        if list(sample) == [id_name]:
            raise InputError(
                f"{sample_name} has only the column {id_name!r}, and none for the "
                "predictions. Add that column, or remove the file."
            )
        labels = [known_labels(train[name], config.missing) for name in targets]
        answers = sample.drop(columns=id_column(sample, id_name), errors="ignore")
        _task(found, labels, answers, test is not None)
    features = [frame.drop(columns=[*targets, id_name], errors="ignore") for frame in files]
    found.note("missing", _markers(features), "besides empty cells, and NA among numbers")


def _targets(
    found: Findings, train: pd.DataFrame, test: pd.DataFrame | None, sample: pd.DataFrame
) -> list[str]:
    absent = [] if test is None else [name for name in train if name not in test]
    candidates = absent or list(train)
    submitted = [name for name in candidates if name in sample and name != id_column(sample, "")]
    named = [name for name in candidates if name.casefold() in ("target", "label", "class", "y")]
    if len(absent) == 1 or "target" in found.chosen:
        names, reason = absent, "not in the test file"
    elif submitted:
        names, reason = submitted, "in the sample submission"
    elif len(named) == 1:
        names, reason = named, "by its name"
    elif not absent:
        names, reason = candidates[-1:], "a guess, the last column: --target settles it"
    else:
        raise InputError(f"The test file lacks {', '.join(absent)}. Name the target with --target.")
    target = found.note("target", names[0] if len(names) == 1 else names, reason)
    names = [target] if isinstance(target, str) else target
    return [str(require(train, str(name), "Correct --target.").name) for name in names]


def _id(train: pd.DataFrame, test: pd.DataFrame | None, sample: pd.DataFrame) -> str:
    in_sample = id_column(sample, "")
    if test is not None and in_sample in test and in_sample not in train:
        return f"{{{in_sample}}}"  # as a joined id, the training file need not have it
    shared = [name for name in train if test is None or name in test]
    for name in shared:
        if name in sample or name.casefold() == "id":
            return name  # even if it repeats, so that the run reports that
    for name in [name for name in shared if named_like_code(name)] + shared[:1]:
        if _only_names_rows(train[name]):
            return name
    return ""


def _only_names_rows(column: pd.Series) -> bool:
    """Unique numbers may be a measurement, unless they count up or are called an id."""
    name = str(column.name)
    if column.hasnans or not values.sample(column, 1000).is_unique or not column.is_unique:
        return False
    if column.dtype.kind != "f":
        return named_like_code(name) or infer_role(column)[0] == "drop"
    if named_like_code(name):
        return name.casefold().endswith("id") or column.is_monotonic_increasing
    return column.is_monotonic_increasing and is_counter(column)


def _markers(files: list[pd.DataFrame]) -> list[str] | dict[str, list[str]]:
    """A question mark; and -1, -999 or the like where it is a column's only negative number.

    They are listed by column if a marker of one column could be a real value in another.
    """
    everywhere: set[str] = set()
    own: dict[str, list[str]] = {}
    lowest = 0.0  # of the real values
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


def _task(found: Findings, labels: list[pd.Series], answers: pd.DataFrame, submits: bool) -> None:
    """`answers` is the sample submission without its ids."""
    target = max(labels, key=lambda column: column.nunique())
    numbers, words = values.numbers_and_words(target)
    classes = []
    if words.mean() > 0.5 or target.nunique() <= MAX_CLASSES:
        classes = fit_target([target], "multiclass")[0].classes
    count = len(classes) or target.nunique()

    # What the sample shows: a label in each row, several labels in a cell, or a column per class.
    levels = set(values.levels(target)[1])
    shown = set(values.levels(answers.iloc[:, 0])[1]) if answers.shape[1] == 1 else set()
    shows_labels = bool(shown) and shown <= levels
    ranked = str(answers.iloc[0, 0]).split() if shown and not shows_labels else []
    top = len(ranked) if len(ranked) > 1 and set(ranked) <= levels else 0
    by_class = bool(classes and class_columns(list(answers), classes))

    metric = found.chosen.get("metric")
    reason = f"{count:,} distinct values"
    kinds = list(get_metric(metric).kinds) if metric else ["binary", "multiclass", "regression"]
    if len(labels) > 1 and kinds != ["multiclass"]:
        kinds = [kind for kind in kinds if kind != "multiclass"]
    others = [kind for kind in kinds if kind != "binary"] or kinds
    if count == 2 and "binary" in kinds:
        task = "binary"
    elif len(others) == 1:
        task = others[0]
    elif words.mean() > 0.5 or top or by_class:
        task = "multiclass"
    elif np.nansum(numbers % 1) or not classes:
        task = "regression"
    elif count <= MAX_WHOLE_NUMBER_CLASSES and (shows_labels or not shown):
        cure = "--set task=KIND settles it" if metric else "--metric rmse makes it regression"
        task, reason = others[0], f"a guess, from {reason}: {cure}"
    else:
        task = "regression"
        reason = f"a guess, from {reason}: --metric accuracy makes it multiclass"
    task = found.note("task", task, reason)

    metric, reason = DEFAULT_METRIC.get(task, "auc"), "a guess: --metric settles it"
    if task == "multiclass" and top:
        metric, reason = f"map@{top}", f"the sample lists {top} classes in each row"
    elif task == "multiclass" and shown:
        metric = "accuracy"
    elif task == "binary" and shows_labels and shown not in ({"0"}, {"1"}):
        metric = "accuracy"  # all 0 or all 1 may stand for probabilities too
    metric = found.note("metric", metric, reason)
    if task == "regression":
        return
    usual = "labels" if get_metric(metric).labels else "probabilities"
    submit = found.note("submit", "auto", f"{usual}, for this metric")
    if task == "binary" and count == 2:
        probabilities = (usual if submit == "auto" else submit) == "probabilities"
        submits_one_class = submits and probabilities and not by_class
        needed = submits_one_class or metric in ("f1", "average_precision")
        _positive(found, labels, [] if by_class else list(answers), needed)


def _positive(found: Findings, labels: list[pd.Series], header: list[str], needed: bool) -> None:
    """Which class a probability is of. With several targets, each takes its last in order."""
    if len(labels) > 1 and "positive" not in found.chosen:
        for column in labels:
            classes = fit_target([column], "binary")[0].classes
            if needed and _affirmative(classes) != classes[1:]:
                raise TableError(
                    f"{values.where(column)}: choose one of {classes} with --positive."
                )
        return
    classes = values.levels(pd.Series(fit_target(labels[:1], "binary")[0].classes))[1]

    def named_by(name: str) -> list[str]:
        pattern = r"(?i)((is|p|prob|proba|probability|pred|class|{1})[ _]?)?{0}([ _]?prob\w*)?"
        forms = (pattern.format(re.escape(c), re.escape(str(labels[0].name))) for c in classes)
        return [c for c, form in zip(classes, forms, strict=True) if re.fullmatch(form, name)]

    header = [name for name in header[:1] if name != labels[0].name]
    clues = {
        "the sample's header": named_by(header[0]) if header else [],
        "the class whose probability is predicted": _affirmative(classes),
        "the target's name": named_by(str(labels[0].name)),
    }
    for reason, names in clues.items():
        if len(names) == 1 or "positive" in found.chosen:
            found.note("positive", "".join(names), reason)
            return
    if needed:
        raise TableError(
            f"{values.where(labels[0])}: is {classes[0]!r} or {classes[1]!r} the positive class, "
            "whose probability is predicted? Say so with --positive LABEL (in Python, positive=)."
        )


def _affirmative(classes: list[str]) -> list[str]:
    """Of two classes in order, the one that plainly means yes.

    >>> _affirmative(["Churn", "No churn"]), _affirmative(["fraud", "legit"])
    (['Churn'], [])
    """
    if not values.words(pd.Series(classes, dtype=object)).any():
        return classes[1:]
    return [
        yes
        for yes, no in (classes, classes[::-1])
        if f"{yes} {no}".casefold() in YES_NO
        or re.fullmatch(rf"(?i)(not?|non|un|dis)[ _-]?{re.escape(yes)}", no)
        or yes[0] + no[0] == "><"
    ]
