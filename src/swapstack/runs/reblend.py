"""Blend a run's learners again, from its tables alone, and hand over the submission."""

from dataclasses import replace

import tomlkit

from swapstack import files
from swapstack.config.load import (
    Options,
    anchored,
    flatten,
    load,
    merge,
    read_toml,
    run_folder,
    submission_file,
    validate,
)
from swapstack.errors import InputError
from swapstack.migrations.format1.settings import upgraded
from swapstack.runs.combine import shared_metric
from swapstack.runs.finish import finish, read_predictions, read_stored_form
from swapstack.runs.folder import WRITTEN, check_output, copy, replacing
from swapstack.runs.inputs import paths
from swapstack.runs.summary import announce, read_summary
from swapstack.task.metrics import is_custom

REWRITTEN = ("oof.csv", "test.csv", "submission.csv", "blend.json", "summary.json", "report.html")
NOT_OF_TRAINING = ("blend.", "learners", "device", "cluster", "workers", "memory_gb", "input")


def reblend(options: Options) -> None:
    folder = options.output or run_folder(options, load(options))
    if not (folder / "summary.json").exists():
        raise InputError(
            f"{folder} holds no trained learner. Name a run with --output (`swapstack runs` lists "
            "them), or start one with `swapstack train NAME`."
        )
    stored, changes = upgraded(read_toml(folder / "config.toml")), options.layer()
    before = flatten(anchored(stored, folder))
    if is_custom(changes.get("metric", "")):  # the user's own copy, in place of the run's
        before["metric"] = changes["metric"]
    for key, value in flatten(changes).items():
        if value != before.get(key) and not key.startswith(NOT_OF_TRAINING):
            raise InputError(
                f"The learners in {folder} were not trained with {key} = {value!r}. "
                "Give that to `swapstack run`, which retrains only what it affects."
            )
    settings = merge(stored, {key: changes[key] for key in ("blend", "learners") if key in changes})
    config, summary = validate(anchored(settings, folder)), read_summary(folder)
    config.metric = shared_metric([folder], changes.get("metric", ""), options)
    submission = options.submission or submission_file(folder, config.demo)
    inputs = paths(config, {}, replace(options, competition=folder / "config.toml"))
    check_output(folder, submission, inputs)

    predictions = read_predictions(folder)
    own = [name for name in predictions.oof if name in config.learners]
    if not own:
        raise InputError(
            f"None of {config.learners} is trained in {folder}. See `swapstack train`."
        )
    oof = {name: predictions.oof[name] for name in own}
    test = {name: predictions.test[name] for name in own}
    with replacing(folder) as draft:
        copy(folder, draft, [name for name in WRITTEN if name not in REWRITTEN])
        files.write(draft / "config.toml", tomlkit.dumps(settings))
        finish(
            draft,
            folder.resolve().name,
            config,
            replace(predictions, oof=oof, test=test),
            read_stored_form(folder),
            seconds=summary.seconds,
            device=summary.device,
            code=summary.code,
            submit=True,
        )
    announce(folder, submission)
