"""Blend several runs into a new one, or compare two. Nothing in a run folder is executed."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from swapstack import files
from swapstack.config.load import (
    Layer,
    Options,
    anchored,
    competition_file,
    load,
    merge,
    read_toml,
    submission_file,
    to_toml,
    validate,
)
from swapstack.config.settings import FORMAT, Config, Outside
from swapstack.ensemble import checks, tables
from swapstack.ensemble.crossfit import decide_folds
from swapstack.ensemble.predictions import Predictions
from swapstack.errors import InputError, suggest
from swapstack.progress import say
from swapstack.runs.finish import finish, folds_hash, read_predictions, read_stored_form
from swapstack.runs.folder import check_output, copy, link_run, replacing
from swapstack.runs.inputs import paths
from swapstack.runs.summary import announce, read_summary
from swapstack.table.submission import Form, read_form, wants_labels
from swapstack.task.gain import Gain, paired_gain
from swapstack.task.metrics import check_metric, is_custom, short_name

Members = dict[str, np.ndarray]


def combine(sources: list[Path], output: Path, options: Options) -> None:
    """Blend the learners of runs, and of teammates' folders that hold oof.csv and test.csv."""
    named = _names(sources)
    runs = {name: folder for name, folder in named.items() if _is_run(folder)}
    if runs:
        config, base, form = _from_runs(runs, options)
    else:
        config, base, form = _from_competition(options)
    for name, folder in named.items():
        if name not in runs:
            config.blend.outside |= _teammate(name, folder, base)

    submission = options.submission or submission_file(output, config.demo)
    for source in sources:
        ours, theirs = output.resolve(), source.resolve()
        within = (ours, submission.resolve()) if source in runs.values() else ()
        if theirs.is_relative_to(ours) or any(path.is_relative_to(theirs) for path in within):
            raise InputError(
                f"That would change {source}. Choose another --output or --submission."
            )
    check_output(output, submission, paths(config, {}, options))

    summaries = {name: read_summary(folder) for name, folder in runs.items()}
    owner = {member: member.partition(".")[0] for member in base.oof}
    with replacing(output) as draft:
        copy(sources[0], draft, ["drift.csv"])
        finish(
            draft,
            output.resolve().name,
            config,
            base,
            form,
            seconds={
                f"{run}.{m}": own.seconds
                for run, s in summaries.items()
                for m, own in s.models.items()
                if m != "blend"
            },
            device="cpu",
            code={},
            submit=True,
            sources={member: str(runs[run]) for member, run in owner.items()},
        )
        files.write(draft / "config.toml", to_toml(config))
        for name, folder in runs.items():
            link_run(folder, draft / "members" / name)
    announce(output, submission)


def _names(sources: list[Path]) -> dict[str, Path]:
    """A name for each source. Dots and colons are for members and classes, so it has neither."""
    named: dict[str, Path] = {}
    for source in sources:
        if not (source / "oof.csv").is_file():
            raise InputError(
                f"{source} is no folder with an oof.csv. Name finished runs, or folders that hold "
                "a teammate's oof.csv and test.csv."
            )
        stem = re.sub(r"[^\w-]", "_", source.resolve().name)
        choices = [stem, *(f"{stem}-{n}" for n in range(2, len(sources) + 3))]
        named[next(n for n in choices if n not in (*named, "blend", "target", "fold"))] = source
    return named


def _is_run(folder: Path) -> bool:
    return (folder / "summary.json").exists() and any(
        (folder / name).exists() for name in ("blend.json", "model.json")
    )


def _from_runs(runs: dict[str, Path], options: Options) -> tuple[Config, Predictions, Form]:
    """The first run gives the competition's settings, the order of the rows and the form."""
    folders, changes = list(runs.values()), options.layer()
    validate(changes)
    for key in changes.keys() - {"blend", "metric", "submit", "input"}:
        say(f"Blending runs trains nothing, so {key} = {changes.pop(key)!r} has no effect.")
    metric = shared_metric(folders, changes.get("metric", ""), options)
    base, oof, test = _read(folders[0], metric), Members(), Members()
    for name, folder in runs.items():
        own = base if folder == folders[0] else _aligned(_read(folder, metric), base, folder)
        checks.same_folds(folder, base.fold, own.fold)
        rows = tables.rows_of(base.test_ids, own.test_ids, folder / "test.csv")
        for learner in own.oof:
            member = f"{name}.{learner}"
            oof[member], test[member] = own.oof[learner], own.test[learner][rows]

    stored = anchored(read_toml(folders[0] / "config.toml"), folders[0])
    settings: Layer = {key: value for key, value in stored.items() if key in Config.model_fields}
    demo = any(read_summary(folder).demo for folder in folders)
    settings |= {"format": FORMAT, "blend": {}, "features": "", "learners": list(oof), "demo": demo}
    config = validate(merge(settings, changes | {"metric": metric}))
    check_metric(config)
    for member in oof:
        for own_rows in (oof[member][base.scored], test[member]):
            checks.usable(f"The member {member}", own_rows, base.task, config.blend.method)
    form = read_stored_form(folders[0])
    form.labels = wants_labels(config, base.task) or (
        base.task.kind == "multiclass" and not form.classes
    )
    return config, replace(base, oof=oof, test=test), form


def _from_competition(options: Options) -> tuple[Config, Predictions, Form]:
    """With no run among the sources, the targets and folds come from the competition's files."""
    from swapstack.table.dataset import load_dataset

    config = load(options)
    config.learners = []
    check_metric(config)
    say(f"No source is a run, so the targets and folds come from {config.input} (--input).")
    data = load_dataset(config)
    rows = slice(len(data.train_ids))
    weight = None if data.weight is None else data.weight[rows]
    known = (data.task, data.train_ids, data.labels, data.y[rows], weight, data.folds.fold[rows])
    base = Predictions(*known, data.folds.names, data.folds.in_time, data.test_ids, {}, {})
    return config, base, read_form(config, data.task, data.test_ids)


def _teammate(name: str, folder: Path, base: Predictions) -> dict[str, Outside]:
    """The folder as entries of `blend.outside`: one for each model in its oof.csv."""
    oof, test = (str((folder / file).resolve()) for file in ("oof.csv", "test.csv"))
    models = tables.model_names(
        tables.read_table(Path(oof), str(base.ids.name), base.task, top=True), base.task
    )
    if len(models) < 2:
        return {name: Outside(oof=oof, test=test)}
    return {
        f"{name}_{m}".replace(".", "_"): Outside(oof=oof, test=test, column=m)
        for m in models
        if m != "blend"
    }


def shared_metric(folders: list[Path], chosen: str, options: Options) -> str:
    """The runs' metric. A function comes from the user's own settings, never from a run's copy."""
    if chosen:
        return chosen
    names = {read_summary(folder).metric for folder in folders}
    cure = "`--metric` for compare, or `--set metric=` for blend"
    if len(names) > 1:
        raise InputError(
            f"The runs were scored by {' and '.join(sorted(names))}. Choose one: {cure}."
        )
    if not is_custom(name := names.pop()):
        return name
    file = competition_file(options)
    if short_name(own := anchored(read_toml(file), file.parent).get("metric", "")) != name:
        raise InputError(
            f"{folders[0]} was scored by {name}, and code in a run folder is never run for this. "
            f"Name your own copy, as FILE.py:FUNCTION: {cure}."
        )
    return own


def _read(folder: Path, metric: str, with_blend: bool = False) -> Predictions:
    p = read_predictions(folder, with_blend)
    return replace(p, task=p.task.model_copy(update={"metric": metric}))


def _aligned(own: Predictions, base: Predictions, source: object) -> Predictions:
    """`own` with its training rows in the order of `base`, whose task and targets it must have."""
    if own.task != base.task or len(own.ids) != len(base.ids):
        theirs, ours = (
            f"{len(p.ids):,} rows and the {p.task.kind} target "
            + ", ".join(f"{t.name} {t.classes[:6] or ''}".strip() for t in p.task.targets)
            for p in (own, base)
        )
        raise InputError(f"{source} has {theirs}, but the first run has {ours}. Leave one out.")
    rows = tables.rows_of(base.ids, own.ids, source)
    checks.same_targets(source, base.y, own.y[rows])
    oof = {name: predictions[rows] for name, predictions in own.oof.items()}
    return replace(own, ids=base.ids, y=base.y, weight=base.weight, fold=own.fold[rows], oof=oof)


@dataclass(frozen=True)
class Comparison:
    a: str
    b: str
    metric: str
    score_a: float
    score_b: float
    gain: Gain  # of a over b
    same_folds: bool

    @property
    def difference(self) -> float:
        return self.score_a - self.score_b

    @property
    def interval(self) -> tuple[float, float]:
        return self.difference - self.gain.margin, self.difference + self.gain.margin

    @property
    def verdict(self) -> str:
        if self.gain.verdict not in ("better", "worse"):
            return "The difference is within the noise: these rows cannot tell them apart."
        return f"{self.a if self.gain.value > 0 else self.b} is better."

    def __str__(self) -> str:
        width, (low, high) = max(len(self.a), len(self.b), len("difference")), self.interval
        lines = [
            f"{self.a:<{width}}  {self.metric} {self.score_a:.5f}",
            f"{self.b:<{width}}  {self.metric} {self.score_b:.5f}",
            f"{'difference':<{width}}  {self.difference:+.5f} "
            f"(95% paired interval {low:+.5f} to {high:+.5f})",
            self.verdict,
        ]
        if not self.same_folds:
            lines.append("Their folds differ, so some of the difference may come from the folds.")
        return "\n".join(lines)


def compare(a: str, b: str, metric: str = "") -> Comparison:
    """A's score less B's, on the rows that both scored. Each is RUN, or RUN:LEARNER."""
    places = [
        (text, "", "blend") if Path(text).is_dir() or ":" not in text else text.rpartition(":")
        for text in (a, b)
    ]
    folders = [Path(folder) for folder, _, _ in places]
    metric = shared_metric(folders, anchored({"metric": metric}, Path.cwd())["metric"], Options())
    first = _read(folders[0], metric, with_blend=True)
    check_metric(Config(task=first.task.kind, metric=metric))
    second = (
        first if folders[0] == folders[1] else _aligned(_read(folders[1], metric, True), first, b)
    )

    rows, decided = np.flatnonzero((first.fold >= 0) & (second.fold >= 0)), []
    for p, (folder, _, name) in zip((first, second), places, strict=True):
        if name not in p.oof:
            raise InputError(
                f"{folder} has no {name!r}.{suggest(name, p.oof)} It has {', '.join(p.oof)}."
            )
        decided.append(decide_folds(p, p.oof[name]))
    gain = paired_gain(
        first.task, first.y[rows], decided[0][rows], decided[1][rows], first.weight_of(rows)
    )
    score_a, score_b = (first.score(own, rows) for own in decided)
    return Comparison(
        a, b, short_name(metric), score_a, score_b, gain, folds_hash(first) == folds_hash(second)
    )
