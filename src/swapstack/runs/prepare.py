"""Where a run's settings and rows come from: a competition's files, Python, or the demo."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from swapstack.config.load import Options, competition_file, load, map_paths, merge, user_files
from swapstack.config.settings import Config
from swapstack.guess.complete import read_competition
from swapstack.kinds import resolved
from swapstack.progress import say
from swapstack.table.dataset import Dataset
from swapstack.table.sources import locate
from swapstack.table.submission import Form, read_form
from swapstack.task.metrics import check_metric


def read_inputs(config: Config, frames: Mapping[str, Any] = {}) -> tuple[Config, Dataset, Form]:
    """All that a run starts from: the complete settings, the rows, and the submission's form."""
    config, dataset = read_competition(config, frames)
    form = read_form(config, dataset.task, dataset.test_ids, frames.get("sample_submission"))
    return config, dataset, form


def settings(options: Options, frames: Mapping[str, Any]) -> Config:
    """Frames come without a competition file, so what `init` would write is found from them."""
    if frames and not options.competition:
        from swapstack.guess.infer import infer_settings

        resolved(load(options, {}))  # a mistyped setting stops the run before the rows are read
        config = load(options, merge(infer_settings(frames, options.layer()), _as_settings(frames)))
    else:
        config = load(options)
    check_metric(config.task, config.metric, config.weight, config.submit, config.blend.method)
    return config


def _as_settings(frames: Mapping[str, Any]) -> dict[str, Any]:
    """The files among the frames, so that config.toml can repeat the run."""
    named = {key: frames.get(key) for key in ("train", "test", "sample_submission")}
    layer: dict[str, Any] = {
        key: str(rows.resolve()) if isinstance(rows, Path) else "" for key, rows in named.items()
    }
    extra = [str(rows.resolve()) for rows in frames.get("extra", []) if isinstance(rows, Path)]
    return layer | {"extra": extra}


def paths(config: Config, frames: Mapping[str, Any], options: Options) -> list[Path]:
    """Every file that the run reads, and so must not write."""
    named: dict[str, str] = {}
    map_paths(config.model_dump(), lambda path: named.setdefault(path, path), str)
    tables = [name for name in (config.train, config.test, config.sample_submission) if name]
    tables += [join.file for join in config.join]
    found = [
        *(locate(Path(config.input), name) for name in tables),
        *frames.values(),
        *frames.get("extra", []),
    ]
    found += [Path(path) for path in [*named, *user_files(config)]]
    file = competition_file(options)
    if not frames and file.name != "config.toml":
        found.append(file)
    return [path for path in found if isinstance(path, Path)]


def write_demo_files(folder: Path, config: Config) -> str:
    from sklearn.metrics import roc_auc_score

    from swapstack.table.demo import write_demo

    place = folder.resolve() / "demo-input"
    y, risk = write_demo(place, config.demo_train_rows, config.demo_test_rows)
    best = 2 * roc_auc_score(y, risk) - 1
    say(f"Demo data: generated rows, on which the best possible Gini is {best:.4f}")
    return str(place)
