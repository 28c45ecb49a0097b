"""Send a run to Kaggle as a private notebook.

A notebook is named by all that it holds, and has a run folder of its own. So a push never
replaces output that was not pulled, and a pull never takes one version's output for another's.
"""

import hashlib
import json
import os
import shlex
from dataclasses import replace
from pathlib import Path

from swapstack import files
from swapstack.config.load import Options, load, read_toml, to_toml
from swapstack.config.settings import Config
from swapstack.errors import InputError
from swapstack.kaggle import client
from swapstack.kaggle.notebook import script
from swapstack.kaggle.record import METADATA, PUSHED, SETTINGS, pushed
from swapstack.pipeline.stages import with_needs

MAX_HOURS = 12  # Kaggle's limit


def push(options: Options, dataset: str, resume: str, hours: float, dry_run: bool) -> None:
    config = _config(options)
    if not 0 < hours <= MAX_HOURS:
        raise InputError(f"--hours must be above 0 and at most {MAX_HOURS}, not {hours}.")
    text = script(config, dataset, max(1, round(hours * 3600)))
    metadata = {
        "code_file": "script.py",
        "language": "python",
        "kernel_type": "script",
        "is_private": True,
        "enable_internet": False,
        "enable_gpu": config.device != "cpu",
        "machine_shape": "NvidiaTeslaT4" if config.device != "cpu" else None,
        "competition_sources": [] if config.demo else [client.competition(config.slug)],
        "dataset_sources": [client.reference(dataset)] if dataset else [],
        "kernel_sources": [client.reference(resume)] if resume else [],
    }
    digest = hashlib.sha256(f"{text}{metadata}".encode()).hexdigest()[:8]
    name = f"{'demo-' if config.demo else ''}{config.preset}-{digest}"
    folder, title = options.output or Path("runs", name), f"swapstack-{name}"

    earlier = pushed(folder)
    if (earlier or (folder / "config.toml").exists()) and not earlier.endswith(f"/{title}"):
        raise InputError(f"{folder} belongs to another run. Choose another --output.")
    user = os.environ.get("KAGGLE_USERNAME", "your-username") if dry_run else client.username()
    notebook, upload = f"{user}/{title}", folder / SETTINGS.parent
    files.write(upload / "script.py", text)
    files.write(
        folder / METADATA, json.dumps({"id": notebook, "title": title} | metadata, indent=2)
    )
    files.write(folder / SETTINGS, to_toml(config))
    if dry_run:
        print(f"Wrote {upload / 'script.py'}, and sent nothing.")
        return

    if earlier == notebook and _is_alive(notebook):
        print(f"Already pushed, so not run again: https://www.kaggle.com/code/{notebook}")
    else:
        client.push(upload, config.slug)
        print(f"Pushed: https://www.kaggle.com/code/{notebook}")
    files.write(folder / PUSHED, notebook)
    print(f"Next: swapstack pull --output {shlex.quote(str(folder))}")


def _config(options: Options) -> Config:
    """The settings, with the full preset unless one is chosen, checked before any GPU is spent."""
    file = options.competition or Path(options.layer().get("input", "input"), "competition.toml")
    chosen = "preset" in options.layer() or (file.is_file() and "preset" in read_toml(file))
    config = load(options if chosen else replace(options, preset="full"))
    with_needs(config.learners)
    if config.cluster:
        raise InputError('A notebook has no internet, and so no cluster. Set cluster = "".')
    return config


def _is_alive(notebook: str) -> bool:
    try:
        return client.status(notebook)[0] in ("QUEUED", "RUNNING", "COMPLETE")
    except InputError:  # it has been deleted
        return False
