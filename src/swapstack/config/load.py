"""Resolve the settings: defaults, then the preset, the competition file, and the command line."""

import re
import tomllib
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import reduce
from itertools import takewhile
from pathlib import Path
from typing import Any

import tomlkit
from pydantic import ValidationError

from swapstack import files, usercode
from swapstack.config.settings import Config
from swapstack.errors import InputError, suggest
from swapstack.progress import say

Layer = dict[str, Any]
PORTO = Path(__file__).with_name("porto.toml")
PRESETS = PORTO.parent / "presets"
FORM = r"\[|^constrained-|^str$"  # pydantic's names for the forms of a setting
FOLD_DETAILS = ["new", "span", "horizon", "gap", "series"]
RETIRED = [("dae_lightgbm", "strength"), ("blend", "shrinkage")]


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
    keywords: Layer = field(default_factory=dict)  # settings given from Python

    def layer(self) -> Layer:
        given = {name: getattr(self, name) for name in ("preset", "seed", "device", "cluster")}
        layer = {name: value for name, value in given.items() if value is not None}
        if self.demo:
            layer["demo"] = True
        if self.input:
            layer["input"] = str(self.input)
        if self.folds:
            layer["folds"] = {"file": str(self.folds)}
        layer = reduce(merge, [layer, assignments(self.set), self.keywords])
        return anchored(layer, Path.cwd())


def load(options: Options, competition: Layer | None = None) -> Config:
    """The settings. `competition` stands in for the competition file."""
    given = options.layer()
    if given.get("demo") and "input" in given:
        raise InputError("--demo makes its own files. Give either --demo or --input.")
    if competition is None:
        competition = read_settings(competition_file(options))
    default = "quick" if given.get("demo") else "standard"
    name = given.get("preset") or competition.get("preset") or default
    base = {"preset": name, "input": str(Path("input").resolve())}
    return validate(reduce(merge, [base, preset(name), competition, given]))


def competition_file(options: Options) -> Path:
    """`--competition`, or the file that `init` wrote for the input, or else Porto Seguro's."""
    given = options.layer()
    place = Path(given.get("input", "input"))
    beside_data = (place.parent if place.is_file() else place) / "competition.toml"
    found = beside_data if beside_data.is_file() and not given.get("demo") else PORTO
    return options.competition or found


def preset(name: str) -> Layer:
    names = sorted(path.stem for path in PRESETS.glob("*.toml"))
    if name not in names:
        raise InputError(f"There is no preset {name!r}. Choose from: {', '.join(names)}.")
    return merge(read_toml(PRESETS / "standard.toml"), read_toml(PRESETS / f"{name}.toml"))


def run_folder(options: Options, config: Config) -> Path:
    """`--output`, or else a folder named for the data and the preset."""
    data = "demo" if config.demo else Path(config.input).name.removesuffix(".zip")
    name = config.preset if data == "input" else f"{data}-{config.preset}"
    return options.output or Path("runs", name)


def submission_file(folder: Path, demo: bool) -> Path:
    """Where a run's submission goes by default. A demo's says so in its name."""
    name = folder.resolve().name
    return Path("submissions", f"demo-{name}.csv" if demo and "demo" not in name else f"{name}.csv")


def validate(layer: Layer) -> Config:
    try:
        config = Config(**layer)
    except ValidationError as error:
        raise explained(error, flatten(Config().model_dump())) from None
    for key, value in config.tables.items():
        if not isinstance(value, dict):
            raise InputError(f"There is no setting {key!r}.{suggest(key, Config.model_fields)}")
    return config


def read_toml(path: Path) -> Layer:
    content = files.read(path)
    try:
        return tomllib.loads(content.decode("utf-8-sig"))
    except ValueError as error:
        raise InputError(f"{path} is not valid TOML in UTF-8: {error}.") from None


def read_settings(path: Path) -> Layer:
    """A competition file or a run's config.toml, of any format, with its paths made absolute."""
    return anchored(read_layer(path), path.parent)


def read_layer(path: Path) -> Layer:
    """A settings file of any format, as today's, with its paths as written."""
    layer = read_toml(path)
    if layer.get("format") == 1:  # a run's config.toml, whose dae_net is for frozen features
        del layer["format"]
        layer["dae_net"] = {"fine_tune": False} | layer.get("dae_net", {})
    for table, key in RETIRED:  # competition files do not state their format
        if isinstance(layer.get(table), dict) and key in layer[table]:
            del layer[table][key]
            say(f"The setting {table}.{key} is retired, and has no effect.")
    return layer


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
    """Tables merge key by key. The later role of a column wins, and other folds start afresh.

    >>> merge({"columns": {"numeric": ["a", "b"]}}, {"columns": {"drop": ["b"]}})
    {'columns': {'numeric': ['a'], 'drop': ['b']}}
    """
    merged = dict(below)
    for key, value in above.items():
        earlier = below.get(key)
        if isinstance(value, dict) and isinstance(earlier, dict):
            combine = {"columns": _merge_roles, "folds": _merge_folds}.get(key, merge)
            value = combine(earlier, value)
        merged[key] = value
    return merged


def _merge_folds(below: Layer, above: Layer) -> Layer:
    """What was set for one kind of folds by one column does not suit another."""
    outdated = []
    if any(below[key] != above[key] for key in {"kind", "by"} & below.keys() & above.keys()):
        outdated += FOLD_DETAILS
        if above.get("kind") in ("stratified", "plain"):
            outdated.append("by")
    return {key: value for key, value in below.items() if key not in outdated} | above


def _merge_roles(below: Layer, above: Layer) -> Layer:
    if not all(isinstance(names, list) for names in [*below.values(), *above.values()]):
        return below | above  # `validate` says what is wrong
    later = [str(entry) for entries in above.values() for entry in entries]
    kept = {
        role: [name for name in names if not any(matches(str(name), entry) for entry in later)]
        for role, names in below.items()
    }
    return kept | above


def matches(name: str, pattern: str) -> bool:
    """Whether a column's name fits a pattern. Only * is special: real names hold [ and ?."""
    return fnmatchcase(name.casefold(), re.sub(r"([\[?])", r"[\1]", pattern.casefold()))


def map_paths(layer: Layer, data: Callable[[str], str], code: Callable[[str], str]) -> Layer:
    """The layer with each path of a table changed by `data`, and of a Python file by `code`."""

    def visit(key: str, value: Any) -> Any:
        if isinstance(value, dict):
            return {name: visit(f"{key}.{name}", inner) for name, inner in value.items()}
        if key == "extra" and isinstance(value, str | list):
            return [data(str(path)) for path in ([value] if isinstance(value, str) else value)]
        if key == "join" and isinstance(value, list):
            return [visit(key, entry) for entry in value]
        if not (value and isinstance(value, str)):
            return value
        if re.fullmatch(r"input|folds\.file|blend\.outside\..+\.(oof|test)", key):
            return data(value)
        if key == "join.file" and Path(value).name != value:  # a bare name is in `input`
            return data(value)
        file, _ = usercode.split(value)
        if file and (key in ("features", "metric", "folds.splitter") or key.endswith(".kind")):
            return code(file) + value.removeprefix(file)
        return value

    return {key: visit(key, value) for key, value in layer.items()}


def anchored(layer: Layer, folder: Path) -> Layer:
    """The layer with its paths, which are relative to `folder`, made absolute."""

    def anchor(path: str) -> str:
        return str((folder / Path(path).expanduser()).resolve())

    return map_paths(layer, anchor, anchor)


def named_files(layer: Layer) -> tuple[list[str], list[str]]:
    """The paths of the tables, and of the Python files, that the settings name."""
    data: dict[str, str] = {}
    code: dict[str, str] = {}
    map_paths(layer, lambda p: data.setdefault(p, p), lambda p: code.setdefault(p, p))
    return list(data), list(code)


def in_code_folder(file: str) -> str:
    """Where a run, or a pushed notebook, keeps its copy of one of the user's files."""
    return f"code/{Path(file).name}"


def own_code(config: Config) -> dict[str, bytes]:
    """The user's files and their imports, by their places in a run folder."""
    contents = usercode.bundle(named_files(config.model_dump())[1])
    return {f"code/{name}": content for name, content in contents.items()}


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


def explained(error: ValidationError, known: Iterable[str], table: str = "") -> InputError:
    """Pydantic's complaints about the settings, or about one `table` of them, in our words."""
    lines: dict[str, str] = {}
    for problem in error.errors():
        # A setting that may take several forms fails once for each, under that form's name.
        places = [str(place) for place in (table, *problem["loc"]) if place != ""]
        key = ".".join(takewhile(lambda place: not re.search(FORM, place), places))
        if problem["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
            line = f"There is no setting {key!r}.{suggest(key, known)}"
        elif problem["type"] == "value_error":
            line = f"Settings disagree: {problem['ctx']['error']}."
        else:
            line = f"Setting {key} = {problem['input']!r}: {problem['msg']}."
            if str(problem["input"]).startswith("[") and isinstance(problem["input"], str):
                line += """ Names in a list need quotes: --set "KEY=['a', 'b']"."""
        lines.setdefault(key, line)
    return InputError("\n".join(lines.values()))
