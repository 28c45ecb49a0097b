"""Score new rows with a finished run, using the code that made it."""

import io
import os
import pickle
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from swapstack import files
from swapstack.config.load import Layer, Options, anchored, merge, read_toml, validate
from swapstack.config.settings import Config
from swapstack.errors import InputError, RunError
from swapstack.learners import kinds
from swapstack.migrations.format1 import run as format1
from swapstack.migrations.format1.settings import upgraded
from swapstack.runs import jobs
from swapstack.runs.code import package_zip
from swapstack.runs.finish import answer, read_stored_form
from swapstack.runs.folder import WRITTEN, refuse_overwrite
from swapstack.runs.store import Store
from swapstack.runs.stored import Model
from swapstack.table.reader import Reader
from swapstack.table.submission import to_csv

# Later releases call `serve` in this one's stored copy, so its arguments must not change.
SERVE = "import sys; from swapstack.runs.predict import serve; serve(sys.argv[1])"


def predict_file(folder: Path, file: Path, submission: Path, options: Options) -> None:
    """Write predictions for the rows of `file`, in its order and the run's submission form."""
    inputs = _input_files(folder)
    refuse_overwrite([submission], [file, *inputs, *(folder / name for name in WRITTEN)])
    answers = predict(folder, file, options)
    files.write_keeping(submission, to_csv(answers))
    print(f"Predictions for {len(answers):,} rows: {submission}")


def predict(folder: Path, rows: Any, options: Options) -> pd.DataFrame:
    """The run's answers for a file or a DataFrame, in the submission's form."""
    if format1.is_format1(folder) and not (folder / "blend.json").exists():
        return format1.predict(folder, rows, options)
    return _with_own_code("_answers", folder, rows, options.layer())


def learner_predictions(
    folder: Path, rows: Any, changes: Layer = {}
) -> tuple[pd.Index, dict[str, np.ndarray]]:
    """The rows' ids, and each learner's predictions `(rows, outputs)`."""
    return _with_own_code("_learners", folder, rows, changes)


def _answers(folder: Path, rows: Any, changes: Layer) -> pd.DataFrame:
    ids, predictions = _learners(folder, rows, changes)
    return answer(folder, ids, predictions, _config(folder, changes).blend.outside)


def _learners(folder: Path, rows: Any, changes: Layer) -> tuple[pd.Index, dict[str, np.ndarray]]:
    if format1.is_format1(folder):
        return format1.learner_predictions(folder, rows)
    predictions: dict[str, np.ndarray] = {}
    if members := sorted((folder / "members").glob("*")):  # a blend of runs
        for member in members:
            ids, own = learner_predictions(member, rows, changes)
            predictions |= {f"{member.name}.{name}": array for name, array in own.items()}
        return ids, predictions

    model, config, device = Model.load(folder), _config(folder, {}), changes.get("device", "auto")
    first_row = read_stored_form(folder).first_row
    allow_drift = _config(folder, changes).allow_drift
    ids, table = Reader.load(folder).read(rows, config.features, first_row, allow_drift)
    for name, shares in model.shares.items():
        total = np.zeros((len(table), model.task.outputs))
        with kinds.learner(config, name).running():
            for job, share in shares.items():
                estimators = _load(Store(folder).model(job), device)
                total += share * jobs.predict(estimators, table, model.task)
        predictions[name] = model.task.from_model(total)
    return ids, predictions


def _config(folder: Path, changes: Layer) -> Config:
    return validate(merge(anchored(upgraded(read_toml(folder / "config.toml")), folder), changes))


def _input_files(folder: Path) -> list[Path]:
    if not (folder / "config.toml").exists():
        raise InputError(f"{folder} holds no finished run. Name one with --output.")
    config = _config(folder, {})
    return [
        Path(config.input, name) for name in (config.train, config.test, config.sample_submission)
    ]


def _load(path: Path, device: str) -> list[Any]:
    try:
        with path.open("rb") as file:
            estimators = _OnProcessor(file).load()
    except (OSError, EOFError, pickle.UnpicklingError) as error:
        raise InputError(f"{path} is absent or damaged ({error}). Repeat the run.") from None
    return [estimator.set_params(device=device) for estimator in estimators]


class _OnProcessor(pickle.Unpickler):
    """Opens a user's torch model here even if it was left on a GPU."""

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) != ("torch.storage", "_load_from_bytes"):
            return super().find_class(module, name)
        import torch

        device = None if torch.cuda.is_available() else "cpu"
        return lambda content: torch.load(io.BytesIO(content), device, weights_only=False)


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
        (call := Path(home, "call")).write_bytes(pickle.dumps((function, folder, *arguments)))
        path = os.pathsep.join([home, *filter(None, [os.environ.get("PYTHONPATH")])])
        command = [sys.executable, "-P", "-c", SERVE, str(call)]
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
