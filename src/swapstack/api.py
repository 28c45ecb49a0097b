"""swapstack from Python. These are the command's own functions, on DataFrames or paths."""

from collections.abc import Mapping
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from swapstack.config.load import Layer, Options
from swapstack.errors import InputError
from swapstack.learners.kinds import as_table
from swapstack.runs.summary import read_summary

if TYPE_CHECKING:
    from swapstack.runs.compare import Comparison

Place = str | Path


@dataclass(frozen=True)
class Run:
    """A finished run. Its tables are read from the folder."""

    folder: Path

    @property
    def oof(self) -> pd.DataFrame:
        return self._table("oof.csv")

    @property
    def test(self) -> pd.DataFrame:
        return self._table("test.csv")

    @property
    def submission(self) -> pd.DataFrame:
        return self._table("submission.csv")

    @property
    def scores(self) -> pd.DataFrame:
        """A row for each learner, and for the blend."""
        summary = read_summary(self.folder)
        table = pd.DataFrame({name: vars(model) for name, model in summary.models.items()}).T
        return table.drop(columns="folds").astype(float).assign(weight=pd.Series(summary.weights))

    def predict(self, rows: Any, **settings: Any) -> pd.DataFrame:
        """Answers for a DataFrame or a file, in the submission's form."""
        from swapstack.runs.predict import predict
        from swapstack.table.submission import to_csv

        return _typed(to_csv(predict(self.folder, _rows(rows), _options(settings))))

    def _table(self, name: str) -> pd.DataFrame:
        return _typed((self.folder / name).read_bytes())


def run(train: Any, test: Any = None, **settings: Any) -> Run:
    """Train, blend and write a run folder. What `init` would find need not be given.

    Any setting or option of `swapstack run` is a keyword. `extra` and `sample_submission` may be
    DataFrames too, and a learner's table may be a scikit-learn estimator.
    """
    from swapstack.runs.run import run

    frames = _frames(train, test, settings)
    return Run(run(_options(settings), frames))


def tune(name: str, train: Any, test: Any = None, trials: int = 30, **settings: Any) -> Layer:
    """The best settings found for one learner: `run(train, test, **{name: best})` uses them."""
    from swapstack.runs.tune import tune

    frames = _frames(train, test, settings)
    return tune(name, trials, _options(settings), frames).settings


def load(folder: Place) -> Run:
    read_summary(Path(folder))
    return Run(Path(folder))


def blend(*runs: Run | Place, output: Place, **settings: Any) -> Run:
    """Blend the learners of several runs into a new one."""
    from swapstack.runs.combine import combine

    sources = [source.folder if isinstance(source, Run) else source for source in runs]
    combine(sources, Path(output), _options(settings | {"output": output}))
    return Run(Path(output))


def compare(a: Run | Place, b: Run | Place, metric: str = "") -> "Comparison":
    """The paired difference between two runs, or learners as `RUN:LEARNER`."""
    from swapstack.runs.compare import compare

    return compare(_place(a), _place(b), metric)


def list_runs(folder: Place = "runs") -> pd.DataFrame:
    from swapstack.runs.listing import list_runs

    return list_runs(Path(folder))


def _frames(train: Any, test: Any, settings: Layer) -> dict[str, Any]:
    """Take the tables out of the settings."""
    extra = settings.pop("extra", [])
    frames = {
        "train": _rows(train),
        "test": _rows(test),
        "sample_submission": _rows(settings.pop("sample_submission", None)),
        "extra": [_rows(rows) for rows in (extra if isinstance(extra, list | tuple) else [extra])],
    }
    return {name: rows for name, rows in frames.items() if rows is not None}


def _options(settings: Layer) -> Options:
    keywords = {
        key: _plain(as_table(value) if hasattr(value, "get_params") else value)
        for key, value in settings.items()
        if value is not None
    }
    if isinstance(keywords.get("folds"), str):
        keywords["folds"] = {"file": keywords["folds"]}
    places = [key for key in ("competition", "output", "submission") if key in keywords]
    paths: dict[str, Any] = {key: Path(keywords.pop(key)) for key in places}
    return Options(**paths, keywords=keywords)


def _plain(value: Any) -> Any:
    """A keyword's value as TOML would hold it."""
    if isinstance(value, Mapping):
        return {key: _plain(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(inner) for inner in value]
    if hasattr(value, "tolist"):
        return value.tolist()
    if not isinstance(value, Path | str | int | float):
        raise InputError(
            f"Settings are stored as TOML, which cannot hold {value!r}. Leave it out, or put it in "
            'a file: a learner is {"kind": "FILE.py:CLASS"}, and a metric "FILE.py:FUNCTION".'
        )
    return str(value) if isinstance(value, Path) else value


def _rows(rows: Any) -> Any:
    return Path(rows) if isinstance(rows, str) else rows


def _place(run: Run | Place) -> str:
    return str(run.folder if isinstance(run, Run) else run)


def _typed(csv: bytes) -> pd.DataFrame:
    """A table of ours, with numbers as numbers, unless that would respell an id such as 007."""
    frame = pd.read_csv(
        BytesIO(csv), keep_default_na=False, na_values=[""], float_precision="round_trip"
    )
    numbers = list(frame.select_dtypes("integer"))
    written = pd.read_csv(BytesIO(csv), usecols=numbers, dtype=str)
    respelt = [name for name in numbers if (frame[name].astype(str) != written[name]).any()]
    return frame.assign(**{name: written[name] for name in respelt})
