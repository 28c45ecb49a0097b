"""Resolve the settings: defaults, then the preset, the competition file, and the command line."""

import tomllib
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import reduce
from importlib.resources import files
from pathlib import Path
from typing import Any

import tomlkit
from pydantic import ValidationError

from swapstack.config.settings import Config
from swapstack.errors import InputError, suggest

Layer = dict[str, Any]
PORTO = Path(str(files("swapstack.config") / "porto.toml"))
PRESETS = PORTO.parent / "presets"


@dataclass
class Options:
    """What a command was told. `None` leaves a setting to the layers beneath."""

    competition: Path | None = None
    input: Path | None = None
    output: Path | None = None
    submission: Path | None = None
    folds: Path | None = None
    preset: str | None = None
    seed: int | None = None
    device: str | None = None
    cluster: str | None = None
    demo: bool = False
    set: list[str] = field(default_factory=list)

    def layer(self) -> Layer:
        given = {name: getattr(self, name) for name in ("preset", "seed", "device", "cluster")}
        layer = {name: value for name, value in given.items() if value is not None}
        if self.demo:
            layer["demo"] = True
        if self.input:
            layer["input"] = str(self.input)
        if self.folds:
            layer["folds"] = {"file": str(self.folds)}
        return anchored(merge(layer, assignments(self.set)), Path.cwd())


def load(options: Options) -> Config:
    given = options.layer()
    if options.demo and options.input:
        raise InputError("--demo makes its own files. Give either --demo or --input.")
    beside_data = Path(given.get("input", "input")) / "competition.toml"
    found = beside_data if beside_data.is_file() and not given.get("demo") else PORTO
    path = options.competition or found
    competition = anchored(read_toml(path), path.parent)

    name = given.get("preset") or competition.get("preset")
    name = name or ("quick" if given.get("demo") else "standard")
    if name not in (names := sorted(preset.stem for preset in PRESETS.glob("*.toml"))):
        raise InputError(f"There is no preset {name!r}. Choose from: {', '.join(names)}.")
    base = {"preset": name, "input": str(Path("input").resolve())}
    layers = [base, read_toml(PRESETS / f"{name}.toml"), competition, given]
    return validate(reduce(merge, layers))


def run_folder(options: Options, config: Config) -> Path:
    """`--output`, or else a folder named for the data and the preset."""
    data = "demo" if config.demo else Path(config.input).stem
    name = config.preset if data == "input" else f"{data}-{config.preset}"
    return options.output or Path("runs", name)


def submission_file(folder: Path, demo: bool) -> Path:
    """Where a run's submission goes by default. A demo's says so in its name."""
    name = folder.resolve().name
    return Path("submissions", f"demo-{name}.csv" if demo and "demo" not in name else f"{name}.csv")


def validate(layer: Layer) -> Config:
    try:
        return Config(**layer)
    except ValidationError as error:
        raise InputError("\n".join(_explain(problem) for problem in error.errors())) from None


def read_toml(path: Path) -> Layer:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except ValueError as error:
        raise InputError(f"{path} is not valid TOML in UTF-8: {error}.") from None


def to_toml(config: Config) -> str:
    """Every setting. Given as `--competition`, the text repeats the run."""
    return tomlkit.dumps(config.model_dump())


def assignments(texts: Iterable[str]) -> Layer:
    """Read `--set` options. A value is TOML, or else a plain string.

    >>> assignments(["dae.hidden=[64, 64]", "dae.loss=mse"])
    {'dae': {'hidden': [64, 64], 'loss': 'mse'}}
    """
    layer: Layer = {}
    for text in texts:
        key, equals, written = (part.strip() for part in text.partition("="))
        if not equals:
            raise InputError(f"--set takes KEY=VALUE, such as dae.epochs=10, not {text!r}.")
        try:
            value = tomllib.loads(f"value = {written}")["value"]
        except ValueError:
            value = written
        for name in reversed(key.split(".")):
            value = {name: value}
        layer = merge(layer, value)
    return layer


def merge(below: Layer, above: Layer) -> Layer:
    merged = dict(below)
    for key, value in above.items():
        both_tables = isinstance(value, dict) and isinstance(below.get(key), dict)
        merged[key] = merge(below[key], value) if both_tables else value
    return merged


def anchored(layer: Layer, folder: Path) -> Layer:
    """The layer with its paths, which are relative to `folder`, made absolute."""

    def anchor(key: str, value: Any) -> Any:
        if isinstance(value, dict):
            return {name: anchor(f"{key}.{name}", inner) for name, inner in value.items()}
        outside = key.startswith("blend.outside.") and key.endswith((".oof", ".test"))
        if value and (outside or key in ("input", "features", "folds.file")):
            return str((folder / Path(str(value)).expanduser()).resolve())
        return value

    return {key: anchor(key, value) for key, value in layer.items()}


def flatten(layer: Layer) -> Layer:
    """
    >>> flatten({"seed": 1, "dae": {"loss": "mse"}})
    {'seed': 1, 'dae.loss': 'mse'}
    """
    flat: Layer = {}
    for key, value in layer.items():
        if isinstance(value, dict):
            flat |= {f"{key}.{name}": inner for name, inner in flatten(value).items()}
        else:
            flat[key] = value
    return flat


def _explain(problem: Any) -> str:
    key = ".".join(str(part) for part in problem["loc"] if part != "[key]")
    if problem["type"] == "extra_forbidden":
        defaults = Config().model_dump()
        return f"There is no setting {key!r}.{suggest(key, [*defaults, *flatten(defaults)])}"
    if problem["type"] == "value_error":
        return f"Settings disagree: {problem['ctx']['error']}."
    return f"Setting {key} = {problem['input']!r}: {problem['msg']}."
