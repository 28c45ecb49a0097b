"""What a run folder says of its own models and settings."""

from dataclasses import replace
from pathlib import Path
from typing import Self

from pydantic import BaseModel, ValidationError

from swapstack.config.load import Options, anchored, load, map_paths, merge, read_toml, run_folder
from swapstack.config.settings import FORMAT
from swapstack.errors import InputError
from swapstack.task.task import Task


class Model(BaseModel):
    """model.json. `predict` reads it with the run's own code, so only `sources` must stay as is."""

    format: int = FORMAT
    task: Task
    shares: dict[str, dict[str, float]]  # by learner: each stored model's share of its prediction
    jobs: list[str]  # every stored model that the run was made from
    sources: dict[str, str]  # where each of the user's files in code/ came from

    @classmethod
    def load(cls, folder: Path) -> Self:
        try:
            return cls.model_validate_json((folder / "model.json").read_bytes())
        except OSError:
            raise InputError(f"{folder} holds no finished run. Name one with --output.") from None
        except ValidationError:
            raise InputError(f"{folder / 'model.json'} is damaged. Repeat the run.") from None


def continued(options: Options) -> Options:
    """Take up the run folder's own settings, unless told of other data or another preset."""
    folder = options.output or run_folder(options, load(options))
    stored = folder / "config.toml"
    if options.competition or not stored.exists():
        return options
    layer, before = options.layer(), anchored(read_toml(stored), folder)
    if any(key in layer and layer[key] != before.get(key) for key in ("input", "preset", "demo")):
        return options
    return replace(options, competition=stored, output=folder, keywords=_originals(folder, options))


def _originals(folder: Path, options: Options) -> dict[str, object]:
    """Settings that lead from the run's copies of the user's files back to the edited ones."""
    if not (folder / "code").is_dir():
        return options.keywords
    sources, before = Model.load(folder).sources, read_toml(folder / "config.toml")
    after = map_paths(
        before, str, lambda copy: sources[copy] if Path(sources.get(copy, "")).is_file() else copy
    )
    changed = {key: value for key, value in after.items() if value != before[key]}
    return merge(changed, options.layer())
