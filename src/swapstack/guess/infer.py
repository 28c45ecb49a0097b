"""Work out what a competition asks from its files: the target, the id, the task and the metric."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from swapstack.config.settings import Config
from swapstack.errors import InputError
from swapstack.guess.findings import Findings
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
        id_name = _id(found, train.drop(columns=targets), test, sample)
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
    in_sample = id_column(sample, "")
    if test is not None and in_sample in test and in_sample not in train:
        names.insert(0, f"{{{in_sample}}}")  # as a joined id, the training file need not have it
    names += [name for name in unique if named_like_code(name)]
    first_is_unique = bool(unique) and unique[0] == shared[0] and "id" not in found.chosen
    if not names and first_is_unique:
        first = train[unique[0]]
        counts_rows = first.is_monotonic_increasing and is_counter(first)
        if counts_rows or infer_role(first)[0] == "drop":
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


def _task(found: Findings, labels: list[pd.Series], answers: pd.DataFrame, submits: bool) -> None:
    """`answers` is the sample submission without its ids."""
    target = max(labels, key=lambda column: column.nunique())
    numbers, words = values.numbers_and_words(target)
    classes = []
    if words.mean() > 0.5 or target.nunique() <= MAX_CLASSES:
        classes = fit_target([target], "multiclass")[0].classes
    count, levels = len(classes) or target.nunique(), set(values.levels(target)[1])
    shown = set(values.levels(answers.iloc[:, 0])[1]) if answers.shape[1] == 1 else set()
    shows_labels = bool(shown) and shown <= levels
    ranked = str(answers.iloc[0, 0]).split() if shown and not shows_labels else []
    top = len(ranked) if len(ranked) > 1 and set(ranked) <= levels else 0
    by_class = bool(classes and class_columns(list(answers), classes))

    metric, reason = found.chosen.get("metric"), f"{count:,} distinct values"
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
        needed = submits and probabilities and not by_class
        needed = needed or metric in ("f1", "average_precision")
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
