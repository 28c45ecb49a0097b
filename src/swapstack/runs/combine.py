"""`swapstack blend`: stored predictions to a run. Nothing in a run folder is executed."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import tomlkit

from swapstack import files
from swapstack.config.load import (
    Layer,
    Options,
    anchored,
    flatten,
    in_code_folder,
    load,
    map_paths,
    merge,
    read_layer,
    read_settings,
    run_folder,
    submission_file,
    to_toml,
    validate,
)
from swapstack.config.settings import Config, Outside
from swapstack.ensemble.gather import gather
from swapstack.ensemble.predictions import Predictions
from swapstack.ensemble.tables import PredictionFile
from swapstack.errors import InputError
from swapstack.progress import say
from swapstack.runs.answers import read_predictions
from swapstack.runs.compare import shared_metric
from swapstack.runs.finish import finish
from swapstack.runs.folder import WRITTEN, check_output, copy, link_run, replacing
from swapstack.runs.prepare import paths
from swapstack.runs.summary import Answers, Training, announce, read_summary
from swapstack.table.submission import Form, read_form, wants_labels
from swapstack.task.metrics import check_metric, is_custom

OF_THE_ROWS = ("drift.csv", "train_index.parquet", "test_index.parquet")
OF_THE_BLEND = ("oof.csv", "test.csv", "submission.csv", "blend.json", "summary.json")
NOT_OF_TRAINING = ("blend.", "learners", "device", "cluster", "workers", "memory_gb", "input")


def combine(sources: Sequence[object], output: Path, options: Options) -> None:
    """Blend the learners of runs, and of teammates' folders, into a new run."""
    folders = _named(sources)
    runs = {name: folder for name, folder in folders.items() if _is_run(folder)}
    config, predictions, form = _of_runs(runs, options) if runs else _of_competition(options)
    for name, folder in folders.items():
        if name not in runs:
            config.blend.outside |= _as_outside(name, folder, predictions[0])

    submission = options.submission or submission_file(output, config.demo)
    for name, folder in folders.items():
        replaced = _within(folder, output)
        added_to = name in runs and (_within(output, folder) or _within(submission, folder))
        if replaced or added_to:
            raise InputError(
                f"That would change {folder}. Choose another --output or --submission."
            )
    check_output(output, submission, paths(config, {}, options))

    members = gather(predictions, config.blend)
    training = Training(demo=config.demo, device="cpu")
    with replacing(output) as draft:
        for name, folder in runs.items():
            link_run(folder, draft / "members" / name)
            for learner, scores in read_summary(folder).models.items():
                if learner != "blend":
                    training.seconds[f"{name}.{learner}"] = scores.seconds
        if runs:
            copy(next(iter(runs.values())), draft, OF_THE_ROWS)
        files.write(draft / "config.toml", to_toml(config))
        finish(draft, members, form, config.blend.method, training)
    announce(output, submission)


def reblend(options: Options) -> Path:
    """Blend the learners that are trained in one run again, in place."""
    folder = options.output or run_folder(options, load(options))
    if not (folder / "summary.json").exists():
        raise InputError(
            f"{folder} holds no trained learner. Name a run with --output (`swapstack runs` lists "
            "them), or start one with `swapstack train NAME`."
        )
    changes = options.layer()
    settings = _changed(folder, changes)
    config = validate(anchored(settings, folder))
    submission = options.submission or submission_file(folder, config.demo)
    inputs = paths(config, {}, replace(options, competition=folder / "config.toml"))
    check_output(folder, submission, inputs)

    stored = read_predictions(folder, shared_metric([folder], changes.get("metric", ""), options))
    trained = {name: name for name in stored.oof if name in config.learners}
    if not trained:
        raise InputError(
            f"None of {config.learners} is trained in {folder}. See `swapstack train`."
        )
    predictions = replace(stored.renamed(trained), source="")  # its own, so not under suspicion
    members = gather([predictions], config.blend)
    with replacing(folder) as draft:
        copy(folder, draft, [name for name in WRITTEN if name not in OF_THE_BLEND])
        files.write(draft / "config.toml", tomlkit.dumps(settings))
        finish(draft, members, Answers.load(folder).form, config.blend.method, read_summary(folder))
    announce(folder, submission)
    return folder


def _named(sources: Sequence[object]) -> dict[str, Path]:
    """A name for each source. Dots and colons are for members and classes, so it has neither."""
    named: dict[str, Path] = {}
    for source in sources:
        if not isinstance(source, str | os.PathLike):
            raise InputError(
                f"`blend` takes runs or folders, and not a {type(source).__name__}. Save outside "
                "predictions as oof.csv and test.csv in a folder, and name that."
            )
        folder = Path(source)
        if not (folder / "oof.csv").is_file():
            raise InputError(
                f"{folder} is no folder with an oof.csv. Name finished runs, or folders that hold "
                "a teammate's oof.csv and test.csv."
            )
        parts = folder.resolve().parts
        stem = "-".join(parts[-3:]) if folder.resolve().parent.name == "earlier" else parts[-1]
        stem = re.sub(r"[^\w-]", "_", stem)
        name, number = stem, 1
        while name in (*named, "blend", "target", "fold", "weight"):
            number += 1
            name = f"{stem}-{number}"
        named[name] = folder
    return named


def _of_runs(runs: dict[str, Path], options: Options) -> tuple[Config, list[Predictions], Form]:
    """The first run gives the competition's settings, the order of the rows and the form."""
    changes = options.layer()
    validate(changes)
    for key in changes.keys() - {"blend", "metric", "submit", "input"}:
        say(f"Blending runs trains nothing, so {key} = {changes.pop(key)!r} has no effect.")
    folders = list(runs.values())
    changes["metric"] = shared_metric(folders, changes.get("metric", ""), options)

    predictions = []
    for name, folder in runs.items():
        own = read_predictions(folder, changes["metric"])
        members = {learner: f"{name}.{learner}" for learner in own.oof if learner != "blend"}
        predictions.append(own.renamed(members))

    stored = read_settings(folders[0] / "config.toml")
    shared = Config.model_fields.keys() - {"format", "blend", "features", "stages"}
    settings = {key: value for key, value in stored.items() if key in shared}
    settings["learners"] = [member for own in predictions for member in own.oof]
    settings["demo"] = any(read_summary(folder).demo for folder in folders)
    config = validate(merge(settings, changes))
    check_metric(config.task, config.metric, config.weight, config.submit, config.blend.method)

    task = predictions[0].task
    form = Answers.load(folders[0]).form
    form.labels = wants_labels(config, task) or (task.kind == "multiclass" and not form.classes)
    return config, predictions, form


def _of_competition(options: Options) -> tuple[Config, list[Predictions], Form]:
    """With no run among the sources, the targets and folds come from the competition's files."""
    from swapstack.guess.complete import read_competition

    config = load(options)
    config.learners = []
    check_metric(config.task, config.metric, config.weight, config.submit, config.blend.method)
    say(f"No source is a run, so the targets and folds come from {config.input} (--input).")
    config, dataset = read_competition(config)
    return config, [Predictions.of(dataset)], read_form(config, dataset.task, dataset.test_ids)


def _as_outside(name: str, folder: Path, base: Predictions) -> dict[str, Outside]:
    """A teammate's folder as entries of `blend.outside`: one for each model in its oof.csv."""
    oof = folder.resolve() / "oof.csv"
    both = Outside(oof=str(oof), test=str(oof.with_name("test.csv")))
    models = PredictionFile.read(oof, base.task, str(base.ids.name)).models()
    if len(models) < 2:
        return {name: both}
    return {
        f"{name}_{model}".replace(".", "_"): both.model_copy(update={"column": model})
        for model in models
        if model != "blend"
    }


def _changed(folder: Path, changes: Layer) -> Layer:
    """The run's settings with those changes that need no training. Any other is refused."""
    stored = read_layer(folder / "config.toml")
    # The run names its own copy of each of the user's files.
    before = flatten(map_paths(anchored(stored, folder), str, in_code_folder))
    asked = flatten(map_paths(changes, str, in_code_folder))
    if is_custom(changes.get("metric", "")):  # the user's own copy, whatever its name
        del asked["metric"]
    for key, value in asked.items():
        if value != before.get(key) and not key.startswith(NOT_OF_TRAINING):
            raise InputError(
                f"The learners in {folder} were not trained with {key} = {value!r}. "
                "Give that to `swapstack run`, which retrains only what it affects."
            )
    return merge(stored, {key: changes[key] for key in ("blend", "learners") if key in changes})


def _is_run(folder: Path) -> bool:
    has_models = (folder / "blend.json").exists() or (folder / "model.json").exists()
    return has_models and (folder / "summary.json").exists()


def _within(path: Path, folder: Path) -> bool:
    return path.resolve().is_relative_to(folder.resolve())
