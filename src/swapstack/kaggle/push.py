"""Send a run, or a search for one learner's settings, to Kaggle as a private notebook."""

import json
import shlex
from dataclasses import replace

from swapstack import files, kinds
from swapstack.config.load import Options, competition_file, load, read_toml, to_toml
from swapstack.config.settings import Config
from swapstack.errors import InputError
from swapstack.kaggle.job import Job
from swapstack.kaggle.notebook import Notebook
from swapstack.kaggle.portable import refuse_objects, refuse_reading
from swapstack.runs.record import PUSH_OPTIONS, RUNS, SETTINGS, pushed
from swapstack.runs.resources import uses_gpu
from swapstack.task.metrics import check_metric
from swapstack.tuning import scored_steps, search_space

MAX_HOURS = 11.75  # of Kaggle's 12. Starting, stopping cleanly and packing take the rest


def push(
    options: Options,
    dataset: str,
    resume: str,
    hours: float,
    dry_run: bool,
    tune: str = "",
    trials: int = 30,
) -> None:
    """With `tune`, the notebook searches that learner's settings instead of making a run."""
    if not 0 < hours <= MAX_HOURS:
        raise InputError(
            f"--hours must be above 0 and at most {MAX_HOURS}, not {hours}: the run must stop "
            "cleanly before Kaggle's limit of 12."
        )
    config = _config(options, tune)
    command = ["tune", tune, f"--trials={trials}"] if tune else ["run"]
    job = Job(command, max(1, round(hours * 3600)), _needs_gpu(config, tune), dataset)
    label = "tune" if tune else config.preset
    notebook = Notebook(f"demo-{label}" if config.demo else label, config, job, resume)

    folder = options.output or RUNS / notebook.name
    earlier = pushed(folder)
    if (earlier or (folder / "config.toml").exists()) and not earlier.endswith(notebook.title):
        raise InputError(f"{folder} belongs to another run. Choose another --output.")
    again = [f"--dataset={dataset}"] if dataset else []
    again += [f"--tune={tune}", f"--trials={trials}"] if tune else []
    files.write(folder / SETTINGS, to_toml(config))
    files.write(folder / PUSH_OPTIONS, json.dumps(again))
    if dry_run:
        notebook.write(folder / SETTINGS.parent)
        print(f"Wrote {folder / SETTINGS.with_name('script.py')}, and sent nothing.")
    else:
        notebook.push(folder / SETTINGS.parent)
        print(f"Next: swapstack pull --output {shlex.quote(str(folder))}")


def _config(options: Options, tune: str) -> Config:
    """The settings, with the full preset unless one is chosen, checked before any GPU is spent."""
    chosen = "preset" in options.layer() or "preset" in read_toml(competition_file(options))
    config = load(options if chosen else replace(options, preset="full"))
    refuse_objects(config.model_dump())
    refuse_reading(config.features)
    config = kinds.resolved(config, also=tune)
    if tune:
        search_space(config, tune)
    check_metric(config.task, config.metric, config.weight, config.submit, config.blend.method)
    if config.cluster:
        raise InputError('A notebook has no internet, and so no cluster. Set cluster = "".')
    return config


def _needs_gpu(config: Config, tune: str) -> bool:
    """Left to choose, it asks for none unless something that the notebook trains can use one."""
    if config.device != "auto":
        return config.device != "cpu"
    if tune:
        return any(map(uses_gpu, scored_steps(config, tune)))
    return any(uses_gpu(step) for name in config.learners for step in kinds.learner(config, name))
