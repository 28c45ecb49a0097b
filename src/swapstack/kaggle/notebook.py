"""The one script that a Kaggle notebook runs, and its upload.

A notebook is named by all that it holds. So a push never replaces output that was not pulled, and
a pull never takes one version's output for another's.
"""

import base64
import hashlib
import json
import os
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from string import Template

import tomlkit

from swapstack import files
from swapstack.config.load import in_code_folder, map_paths, own_code
from swapstack.config.settings import Config
from swapstack.errors import InputError
from swapstack.kaggle import client
from swapstack.kaggle.job import Job
from swapstack.runs.code import package_zip
from swapstack.runs.record import PUSHED

MAX_BYTES = 1_000_000  # Kaggle's limit


class Notebook:
    def __init__(self, label: str, config: Config, job: Job, attach: str = "") -> None:
        """`attach` is a notebook whose output this one reads."""
        self.slug = config.slug
        self.text = _script(config, job)
        self.metadata = {
            "code_file": "script.py",
            "language": "python",
            "kernel_type": "script",
            "is_private": True,
            "enable_internet": False,
            "enable_gpu": job.gpu,
            "machine_shape": "NvidiaTeslaT4" if job.gpu else None,
            "competition_sources": [] if config.demo else [client.competition(config.slug)],
            "dataset_sources": [client.reference(job.dataset)] if job.dataset else [],
            "kernel_sources": [client.reference(attach)] if attach else [],
        }
        digest = hashlib.sha256(f"{self.text}{self.metadata}".encode()).hexdigest()
        self.name = f"{label}-{digest[:8]}"
        self.title = f"swapstack-{self.name}"

    def write(self, folder: Path, user: str = "") -> str:
        """Write the files that the CLI uploads. Returns USER/NOTEBOOK."""
        address = f"{user or os.environ.get('KAGGLE_USERNAME', 'your-username')}/{self.title}"
        metadata = {"id": address, "title": self.title} | self.metadata
        files.write(folder / "script.py", self.text)
        files.write(folder / "kernel-metadata.json", json.dumps(metadata, indent=2))
        return address

    def push(self, folder: Path) -> tuple[str, int]:
        """Run it, unless it is running or has finished. Returns USER/NOTEBOOK and its version."""
        address = self.write(folder, client.username())
        record = folder / PUSHED.name
        earlier = record.read_text("utf-8").split() if record.is_file() else []
        url = f"https://www.kaggle.com/code/{address}"
        if address in earlier and _is_alive(address):
            print(f"Already pushed, so not run again: {url}")
            return address, int(earlier[1]) if len(earlier) > 1 else 1
        version = client.push(folder, self.slug)
        files.write(record, f"{address}\n{version}\n")
        print(f"Pushed: {url}")
        return address, version


def _is_alive(notebook: str) -> bool:
    try:
        return client.status(notebook)[0] in ("QUEUED", "RUNNING", "COMPLETE")
    except InputError:  # it has been deleted
        return False


def _script(config: Config, job: Job) -> str:
    """Equal code and settings give equal text, wherever the checkout is."""
    own = []
    for name, content in own_code(config).items():
        lines = _literal(content.splitlines(keepends=True) or [b""], indent=8)
        own.append(f"    {name!a}: {lines},\n")
    text = Template(Path(__file__).with_name("script.tmpl").read_text("utf-8")).substitute(
        job=ascii(asdict(job)),
        settings=_literal(_settings(config, job.dataset).splitlines(keepends=True)),
        files="{\n" + "".join(own) + "}",
        package=_literal(base64.encodebytes(package_zip()).decode().split()),
    )
    if len(text) >= MAX_BYTES:
        raise InputError(
            f"The notebook has {len(text):,} bytes, and Kaggle takes under {MAX_BYTES:,}. "
            "Take large tables out of your Python files."
        )
    return text


def _settings(config: Config, dataset: str) -> str:
    """The settings, with paths as they will be in the notebook."""
    by_name: dict[str, str] = {}

    def in_dataset(path: str) -> str:
        name = Path(path).name
        if not dataset:
            raise InputError(
                f"The settings name {path}, and a notebook carries no data. Upload it to a private "
                "Kaggle dataset, and name that with --dataset USER/NAME."
            )
        if by_name.setdefault(name, path) != path:
            raise InputError(f"{path} and {by_name[name]} would be one file there. Rename one.")
        return f"dataset/{name}"

    settings = config.model_dump(exclude={"input"})  # that is found when the notebook runs
    return tomlkit.dumps(map_paths(settings, in_dataset, in_code_folder))


def _literal(pieces: Iterable[str | bytes], indent: int = 4) -> str:
    """Python source for the pieces joined, one to a line. Whatever they hold stays text."""
    lines = "".join(f"{' ' * indent}{piece!a}\n" for piece in pieces)
    return f"(\n{lines}{' ' * (indent - 4)})"
