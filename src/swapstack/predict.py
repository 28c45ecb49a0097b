"""Score new rows with a finished run, or give them a stage's columns, by the code that made it."""

import os
import pickle
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from swapstack import files, pipeline
from swapstack.config.load import Layer, Options, merge, read_settings, validate
from swapstack.config.settings import Config
from swapstack.errors import InputError, RunError, suggest
from swapstack.migrations import format2
from swapstack.runs import format1
from swapstack.runs.answers import answer
from swapstack.runs.code import library_versions, package_zip
from swapstack.runs.folder import WRITTEN, is_format1, refuse_overwrite
from swapstack.runs.jobs import Model
from swapstack.runs.store import Store
from swapstack.runs.summary import Answers, Manifest
from swapstack.table.reader import Reader
from swapstack.table.submission import to_csv
from swapstack.table.table import Table

# Later releases run this on a run's copy of the package, so `serve` and its calls must not change.
SERVE = "import sys; from swapstack.predict import serve; serve(sys.argv[1])"


def predict_file(folder: Path, file: Path, submission: Path, options: Options) -> None:
    """Write predictions for the rows of `file`, in its order and the run's submission form."""
    if not (folder / "config.toml").exists():
        raise InputError(f"{folder} holds no finished run. Name one with --output.")
    config = _config(folder, {})
    tables = [config.train, config.test, config.sample_submission]
    needed = [file, *(Path(config.input, name) for name in tables)]
    refuse_overwrite([submission], [*needed, *(folder / name for name in WRITTEN)])
    answers = predict(folder, file, options)
    files.write_keeping(submission, to_csv(answers))
    print(f"Predictions for {len(answers):,} rows: {submission}")


def predict(folder: Path, rows: Any, options: Options) -> pd.DataFrame:
    """The run's answers for a file or a DataFrame, in the submission's form."""
    if is_format1(folder) and not (folder / "blend.json").exists():
        return format1.predict(folder, rows, options.layer())
    return _with_own_code("_answers", folder, rows, options.layer())


def features(folder: Path, name: str, rows: Any, options: Options) -> pd.DataFrame:
    """The columns that a fitted stage gives the rows of a file or a DataFrame."""
    return _with_own_code("_features", folder, name, rows, options.layer())


def _answers(folder: Path, rows: Any, changes: Layer) -> pd.DataFrame:
    ids, predictions = _learners(folder, rows, changes)
    return answer(folder, ids, predictions, _config(folder, changes).blend.outside)


def _learners(folder: Path, rows: Any, changes: Layer) -> tuple[pd.Index, dict[str, np.ndarray]]:
    """The rows' ids, and each learner's predictions `(rows, outputs)`."""
    if is_format1(folder):
        return format1.learner_predictions(folder, rows)
    predictions: dict[str, np.ndarray] = {}
    members = sorted((folder / "members").glob("*"))  # where it is a blend of runs
    for member in members:
        ids, own = _with_own_code("_learners", member, rows, changes)
        predictions |= {f"{member.name}.{name}": array for name, array in own.items()}
    if members:
        return ids, predictions

    manifest = Manifest.load(folder)
    ids, table = _read(folder, rows, changes)
    for name, shares in manifest.shares.items():
        total = np.zeros((len(table), manifest.task.outputs))
        with _versions_explained(name, manifest.libraries[name]):
            for job, share in shares.items():
                model, stages = _load(folder, job, changes)
                pipeline.add(
                    total, model.job.target, share * pipeline.predict(model, stages, table)
                )
        predictions[name] = manifest.task.from_model(total)
    return ids, predictions


def _features(folder: Path, name: str, rows: Any, changes: Layer) -> pd.DataFrame:
    if is_format1(folder) or (folder / "members").exists():
        raise InputError(f"{folder} is a blend of runs, or has format 1, so it has no stages.")
    manifest = Manifest.load(folder)
    if name not in manifest.stages:
        raise InputError(
            f"{folder} has no stage {name!r}.{suggest(name, manifest.stages)} "
            f"It has: {', '.join(manifest.stages) or 'none'}."
        )
    table = _read(folder, rows, changes)[1]
    made = []
    with _versions_explained(name, manifest.libraries[name]):
        for target, job in manifest.stages[name].items():
            model, stages = _load(folder, job, changes)
            own = model.estimator.transform(pipeline.inputs(model.job, stages, table)).to_frame()
            several = len(manifest.stages[name]) > 1
            made.append(
                own.add_prefix(f"{manifest.task.targets[target].name}.") if several else own
            )
    return pd.concat(made, axis=1)


def _read(folder: Path, rows: Any, changes: Layer) -> tuple[pd.Index, Table]:
    first_row = Answers.load(folder).form.first_row if (folder / "blend.json").exists() else 0
    allow_drift = _config(folder, changes).allow_drift
    return Reader.load(folder).read(rows, _config(folder, {}).features, first_row, allow_drift)


def _load(folder: Path, name: str, changes: Layer) -> tuple[Model, dict[str, Model]]:
    """A stored model, and the stages that it builds on."""
    store = Store(folder)
    model = store.model(name)
    stages = {job.name: store.model(job.name) for job in model.job.needs}
    for own in [model, *stages.values()]:
        own.estimator.set_params(device=changes.get("device", "auto"))
    return model, stages


def _config(folder: Path, changes: Layer) -> Config:
    return validate(merge(read_settings(folder / "config.toml"), changes))


@contextmanager
def _versions_explained(name: str, trained_with: Mapping[str, str]) -> Iterator[None]:
    """A pickle may fail in any way under other versions of its libraries."""
    try:
        yield
    except Exception as error:
        here = library_versions(*trained_with)
        other = [library for library in trained_with if here.get(library) != trained_with[library]]
        pins = [f"{library}=={trained_with[library]}" for library in other if library != "python"]
        if not pins:
            raise
        raise InputError(
            f"{name} failed here ({error}). It was trained under Python {trained_with['python']} "
            f"with other versions of its libraries: pip install {' '.join(pins)}"
        ) from None


def _with_own_code(function: str, folder: Path, *arguments: Any) -> Any:
    """Call a function of this module as the run stored it: in another process, if it differs."""
    package = folder / "code" / "swapstack.zip"
    if not package.exists() or package.read_bytes() == package_zip():
        return globals()[function](folder, *arguments)
    with tempfile.TemporaryDirectory() as home:
        try:
            zipfile.ZipFile(package).extractall(home)
        except zipfile.BadZipFile:
            raise InputError(f"{package} is damaged. Repeat the run.") from None
        call = Path(home, "call")
        call.write_bytes(pickle.dumps((function, folder, *arguments)))
        script = SERVE if Path(home, "swapstack", "predict.py").exists() else format2.SERVE
        path = os.pathsep.join([home, *filter(None, [os.environ.get("PYTHONPATH")])])
        command = [sys.executable, "-P", "-c", script, str(call)]
        if subprocess.run(command, env=os.environ | {"PYTHONPATH": path}, check=False).returncode:
            raise RunError(f"The code stored in {folder} failed: see above.")
        result = pickle.loads(call.read_bytes())
    if isinstance(result, Exception):
        raise result
    return result


def serve(call: str) -> None:
    """Replace the pickled call in that file with its result."""
    function, *arguments = pickle.loads(Path(call).read_bytes())
    try:
        result = globals()[function](*arguments)
    except (InputError, RunError) as error:
        result = error
    Path(call).write_bytes(pickle.dumps(result))
