"""swapstack from Python. These are the command's own functions, on DataFrames or paths."""

import tempfile
import warnings
from io import BytesIO
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow.parquet

from swapstack import files, pipeline, predict, train_one, tuning
from swapstack.config.load import Layer, Options
from swapstack.errors import InputError
from swapstack.kaggle.inside import adapt
from swapstack.keywords import to_options
from swapstack.runs import combine, listing
from swapstack.runs import compare as comparing
from swapstack.runs.answers import read_stored_form
from swapstack.runs.command import continued
from swapstack.runs.folder import find_run, results
from swapstack.runs.indexes import stored_index
from swapstack.runs.summary import read_summary
from swapstack.table.read import to_arrow
from swapstack.table.submission import to_csv

Place = str | Path


class Run:
    """A finished run. It stays the same run when a later one takes its folder."""

    def __init__(self, folder: Place, metric: str = "") -> None:
        self._home = Path(folder).resolve()
        self._results = results(self._home)
        self._metric = metric  # the caller's own function, which is never taken from the folder

    def __repr__(self) -> str:
        return f"Run({str(self._home)!r})"

    @property
    def folder(self) -> Path:
        """Where it now lies: in the folder that it was written to, or under `earlier` there."""
        return find_run(self._home, self._results)

    @property
    def oof(self) -> pd.DataFrame:
        return _indexed(self._table("oof.csv"), stored_index(self.folder, "train"))

    @property
    def test(self) -> pd.DataFrame:
        return _indexed(self._table("test.csv"), stored_index(self.folder, "test"))

    @property
    def submission(self) -> pd.DataFrame:
        index = stored_index(self.folder, "test")
        in_samples_order = read_stored_form(self.folder).rows
        if index is not None and in_samples_order:
            index = index[in_samples_order]
        return _indexed(self._table("submission.csv"), index)

    @property
    def scores(self) -> pd.DataFrame:
        """A row for each learner, and for the blend."""
        summary = read_summary(self.folder)
        table = pd.DataFrame({name: vars(model) for name, model in summary.models.items()}).T
        return table.drop(columns="folds").astype(float).assign(weight=pd.Series(summary.weights))

    def predict(self, rows: Any, **settings: Any) -> pd.DataFrame:
        """Answers for a DataFrame or a file, in the submission's form."""
        answers = predict.predict(self.folder, _rows(rows), to_options(settings))
        return _indexed(_typed(to_csv(answers)), _index_of(rows))

    def features(self, stage: str, rows: Any, **settings: Any) -> pd.DataFrame:
        """The columns that a fitted stage, such as "dae", gives a DataFrame or a file."""
        columns = predict.features(self.folder, stage, _rows(rows), to_options(settings))
        return _indexed(columns, _index_of(rows))

    def _table(self, name: str) -> pd.DataFrame:
        return _typed((self.folder / name).read_bytes())


def run(train: Any = None, test: Any = None, **settings: Any) -> Run:
    """Train, blend and write a run folder. What `init` would find need not be given.

    Any setting or option of `swapstack run` is a keyword, and one that names code also takes the
    object. Without `train`, it reads the competition's files, as the command does.
    """
    frames = _frames(train, test, settings)
    options = to_options(settings)
    return _made(pipeline.run(options if frames else adapt(options), frames), options)


def train(name: str, train: Any = None, test: Any = None, **settings: Any) -> Run:
    """Train one learner or stage into the run folder, as `swapstack train` does."""
    frames = _frames(train, test, settings)
    options = to_options(settings)
    if not frames:
        options = adapt(continued(options))
    return _made(train_one.train(name, options, frames), options)


def tune(
    name: str, train: Any = None, test: Any = None, trials: int = 30, **settings: Any
) -> Layer:
    """The best settings found for a learner or stage: `run(..., **{name: best})` uses them."""
    if not isinstance(name, str):
        raise InputError('Give it a name: tune("mine", train, mine={"kind": model, "search": ...})')
    frames = _frames(train, test, settings)
    options = to_options(settings)
    if not frames:
        options = adapt(continued(options))
    best = tuning.tune(name, trials, options, frames).settings
    given = settings.get(name, {})
    if isinstance(given, dict) and "kind" in given:  # the objects themselves, and not their files
        return (
            {key: given[key] for key in given if key != "search"} | best | {"kind": given["kind"]}
        )
    return best


def load(folder: Place) -> Run:
    if not Path(folder, "model.json").exists():  # which is all that a stage by itself leaves
        read_summary(Path(folder))
    return Run(folder)


def blend(*runs: Run | Place, output: Place | None = None, **settings: Any) -> Run:
    """Blend the learners of several runs into a new one; with none, those trained in `output`."""
    options = to_options({"metric": _own_metric(runs), "output": output} | settings)
    if not runs:
        return _made(combine.reblend(adapt(options)), options)
    if not output:
        raise InputError("Name a folder for the new run with output=.")
    sources = [source.folder if isinstance(source, Run) else source for source in runs]
    combine.combine(sources, Path(output), options)
    return _made(Path(output), options)


def compare(a: Run | Place, b: Run | Place, metric: Any = None) -> comparing.Comparison:
    """The paired difference between two runs, or learners as `RUN:LEARNER`."""
    options = to_options({"metric": metric or _own_metric([a, b])})
    first, second = (str(own.folder if isinstance(own, Run) else own) for own in (a, b))
    return comparing.compare(first, second, options.keywords.get("metric", ""))


def list_runs(folder: Place = "runs") -> pd.DataFrame:
    return listing.list_runs(Path(folder))


def _made(folder: Path, options: Options) -> Run:
    metric = options.layer().get("metric", "")
    return Run(folder, metric if ":" in metric else "")


def _own_metric(runs: Any) -> str | None:
    """The caller's function, if it scored all these runs."""
    metrics = {own._metric if isinstance(own, Run) else "" for own in runs}
    return metrics.pop() or None if len(metrics) == 1 else None


def _frames(train: Any, test: Any, settings: Layer) -> dict[str, Any]:
    """Take the tables out of the settings."""
    if isinstance(settings.get("join"), list | tuple):
        settings["join"] = [_side_table(join, i) for i, join in enumerate(settings["join"], 1)]
    if train is None:
        if test is not None:
            raise InputError("Give the training rows too, or neither.")
        return {}
    if "folds" in settings:
        settings["folds"] = _in_order_of(train, settings["folds"])
    extra = settings.pop("extra", [])
    frames = {
        "train": _rows(train),
        "test": _rows(test),
        "sample_submission": _rows(settings.pop("sample_submission", None)),
        "extra": [_rows(rows) for rows in (extra if isinstance(extra, list | tuple) else [extra])],
    }
    return {name: rows for name, rows in frames.items() if rows is not None}


def _in_order_of(train: Any, folds: Any) -> Any:
    """A Series of fold numbers with the frame's labels is matched by those."""
    if not isinstance(train, pd.DataFrame):
        return folds
    if isinstance(folds, str) and folds in train:
        raise InputError(f"For folds from a column, pass folds=train.pop({folds!r}).")
    if isinstance(folds, pd.Series) and folds.index.is_unique:
        return folds.loc[train.index] if train.index.isin(folds.index).all() else folds
    return folds


def _side_table(join: Any, number: int) -> Any:
    """A frame as `file` is saved, as other objects are. Its columns become `joinN.COLUMN`."""
    if not (isinstance(join, dict) and hasattr(join.get("file"), "columns")):
        return join
    path = Path(tempfile.mkdtemp(dir=files.scratch()), f"join{number}.parquet")
    pyarrow.parquet.write_table(to_arrow(join["file"], f"the frame of join {number}"), path)
    return join | {"file": str(path)}


def _rows(rows: Any) -> Any:
    return Path(rows) if isinstance(rows, str) else rows


def _index_of(rows: Any) -> pd.Index | None:
    return rows.index if isinstance(rows, pd.DataFrame) else None


def _indexed(frame: pd.DataFrame, index: pd.Index | None) -> pd.DataFrame:
    return frame if index is None else frame.set_axis(index)


def _typed(csv: bytes) -> pd.DataFrame:
    """A table of ours, with numbers as numbers, unless that would respell an id such as 007."""
    with warnings.catch_warnings():  # pandas 3.1 keeps every digit anyway, and says so
        warnings.filterwarnings("ignore", ".*float_precision")
        frame = pd.read_csv(
            BytesIO(csv), keep_default_na=False, na_values=[""], float_precision="round_trip"
        )
    numbers = list(frame.select_dtypes("integer"))
    written = pd.read_csv(BytesIO(csv), usecols=numbers, dtype=str)
    respelt = [name for name in numbers if (frame[name].astype(str) != written[name]).any()]
    return frame.assign(**{name: written[name] for name in respelt})
