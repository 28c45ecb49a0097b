"""From the tables of the settings to learners. Nothing here loads torch."""

import ctypes
import inspect
import json
import re
from dataclasses import fields
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from pydantic import BaseModel, TypeAdapter, ValidationError

from swapstack import usercode
from swapstack.config.load import Layer, explained, preset
from swapstack.config.settings import Config
from swapstack.errors import InputError, suggest
from swapstack.learners import settings as s
from swapstack.learners.learner import Kind, Learner, load_class

KINDS = {
    "lightgbm": Kind(
        "lightgbm", "LightGBM", s.LightGBMSettings, uses_device=False, library="lightgbm"
    ),
    "embedding": Kind("embedding", "Embedding", s.EmbeddingSettings),
    "dae": Kind("autoencoder", "DenoisingAutoencoder", s.AutoencoderSettings, supervised=False),
    "dae_net": Kind("dae_net", "DaeNet", s.DaeNetSettings, stage="dae", all_variants=True),
    "dae_lightgbm": Kind(
        "dae_lightgbm",
        "DaeLightGBM",
        s.DaeLightGBMSettings,
        uses_device=False,
        stage="dae",
        like="lightgbm",
        library="lightgbm",
    ),
    "neighbours": Kind("neighbours", "Neighbours", s.NeighboursSettings),
    "catboost": Kind("catboost", "CatBoost", s.BoosterSettings, library="catboost"),
    "xgboost": Kind("xgboost", "XGBoost", s.BoosterSettings, library="xgboost"),
}
TAKEN = ("blend", "target", "fold", "weight", "id")  # columns of oof.csv
OURS = ("kind", "search", "variants")  # keys of a table that no estimator sees


def resolved(config: Config, also: str = "") -> Config:
    """The settings, checked, with the learners' defaults filled in. `also` joins the learners."""
    names = list(dict.fromkeys(config.learners))
    if also and also not in names and _kind(config, also) != KINDS["dae"]:
        names.append(also)
    if not names:
        raise InputError("The setting `learners` is empty.")
    used = {stage.name for name in names for stage in learner(config, name).stages}
    tables = {name: _table(config, name) for name in [*names, *used, *config.tables]}
    for name in tables:
        if not (built := _learner(config, name)).supervised:
            stages(config, name)
        elif name in names:
            _check_library(built)
    return config.model_copy(update=tables | {"learners": names})


def learner(config: Config, name: str, changes: Layer = {}) -> Learner:
    found = _learner(config, name, changes)
    if not found.supervised:
        raise InputError(
            f"{name} is a feature stage and predicts nothing, so take it out of `learners`. "
            "dae_net and dae_lightgbm build on it."
        )
    return found


def stages(config: Config, name: str) -> list[Learner]:
    """A feature stage, then each of its variants."""
    variants = config.tables.get(name, {}).get("variants", [])
    if not isinstance(variants, list) or not all(isinstance(v, dict) for v in variants):
        raise InputError(f"{name}.variants is a list of tables, such as [{{swap_rate = 0.5}}].")
    return [_learner(config, name), *(_learner(config, name, changes) for changes in variants)]


class Range(BaseModel, extra="forbid"):
    low: int | float
    high: int | float
    log: bool = False


def search_space(config: Config, name: str) -> Layer:
    """By setting, a list of choices or a `Range`: the table's `search`, or else the kind's own."""
    kind, table = learner(config, name).kind, config.tables[name]
    space = table.get("search") or (isinstance(kind, Kind) and s.SEARCH[kind.module])
    if not space:
        raise InputError(
            f"{name} has no search space. Give it one, such as "
            f"{name}.search = {{ alpha = {{ low = 0.01, high = 100.0, log = true }} }}."
        )
    try:
        checked = TypeAdapter(dict[str, Range | list[Any]]).validate_python(space)
    except ValidationError:
        raise InputError(
            f"{name}.search maps settings to lists, or to {{low, high, log}}."
        ) from None
    for key, values in checked.items():
        if isinstance(values, Range) and (
            values.low > values.high or (values.log and values.low <= 0)
        ):
            raise InputError(f"{name}.search.{key} needs low <= high and, with log, low above 0.")
        if values == []:
            raise InputError(f"{name}.search.{key} lists no choice.")
        for value in values if isinstance(values, list) else [values.low, values.high]:
            _check_library(learner(config, name, {key: value}))
    return dict(space)


def as_table(estimator: Any) -> Layer:
    """The table that describes a scikit-learn estimator, or its class."""
    cls = estimator if isinstance(estimator, type) else type(estimator)
    if cls.__module__ == "__main__":
        raise InputError(
            f"A run keeps its code, so save {cls.__name__} in a file, and name it as "
            f'{{"kind": "FILE.py:{cls.__name__}"}}.'
        )
    own = {} if cls is estimator else estimator.get_params(deep=False)
    defaults = inspect.signature(cls).parameters
    settings = {
        k: v for k, v in own.items() if k not in defaults or repr(v) != repr(defaults[k].default)
    }
    built_in = [
        name
        for name, kind in KINDS.items()
        if cls.__module__ == f"swapstack.learners.{kind.module}"
    ]
    return {"kind": built_in[0] if built_in else f"{cls.__module__}:{cls.__name__}"} | settings


def _kind(config: Config, name: str) -> Kind | str:
    kind = str(config.tables.get(name, {}).get("kind", name))
    if kind not in KINDS and not (":" in kind and kind != name):
        known = [*KINDS, *Config.model_fields]
        raise InputError(
            f"There is no learner or table {kind!r}.{suggest(kind, known)} The built-in kinds are "
            f'{", ".join(KINDS)}; for another, set {name}.kind = "MODULE:CLASS" or "FILE.py:CLASS".'
        )
    if name in TAKEN or not re.fullmatch(r"[\w-]+", name):
        raise InputError(
            f"A learner cannot be called {name!r}. Use a plain name that is not in {TAKEN}."
        )
    return KINDS.get(kind, kind)


def _table(config: Config, name: str) -> Layer:
    """The user's table over the preset's for its kind, and over that kind's defaults."""
    kind, table = _kind(config, name), config.tables.get(name, {})
    if isinstance(kind, str) or kind.like:  # which goes on following the other's settings
        return dict(table)
    defaults = TypeAdapter(kind.settings).dump_python(
        kind.settings(), mode="json", exclude_none=True
    )
    return dict(defaults | preset(config.preset).get(table.get("kind", name), {}) | table)


def _learner(config: Config, name: str, changes: Layer = {}) -> Learner:
    kind = _kind(config, name)
    inherited = config.tables.get(kind.like, {}) if isinstance(kind, Kind) else {}
    table = {
        key: v for key, v in (inherited | _table(config, name) | changes).items() if key not in OURS
    }
    shared = {"target_encode": config.target_encode} if config.target_encode else {}
    if isinstance(kind, str):
        return Learner(name, kind, table | shared, files=usercode.bundle([kind]))

    own = [field.name for field in fields(kind.settings)]
    passed = {key: table.pop(key) for key in list(table) if kind.library and key not in own}
    try:
        adapter: TypeAdapter[Any] = TypeAdapter(kind.settings)
        settings = adapter.dump_python(adapter.validate_python(table), mode="json")
    except ValidationError as error:
        raise explained(error, [f"{name}.{key}" for key in own], name) from None
    settings |= {"params": passed} if passed else {}
    settings |= shared if kind.supervised else {}
    settings |= {"scaling": config.scaling} if kind.module in s.SCALED else {}
    built_on = stages(config, kind.stage)[: None if kind.all_variants else 1] if kind.stage else []
    return Learner(name, kind, settings, tuple(built_on))


def _check_library(learner: Learner) -> None:
    """Refuse a parameter that the learner's library or class does not have."""
    kind = learner.kind
    if isinstance(kind, str):
        if not isinstance(cls := load_class(kind), type) or not hasattr(cls, "fit"):
            raise InputError(f"{learner.name}: {kind} is no class with a method `fit`.")
        passed, known = learner.settings.keys() - {"target_encode"}, _parameters(cls)
    elif kind.library:
        if not find_spec(kind.library):
            raise InputError(
                f'{learner.name} needs {kind.library}: pip install ".[{kind.library}]"'
            )
        passed = learner.settings.get("params", {}).keys()
        known = [*_library_parameters(kind.library), *learner.settings] if passed else []
    else:
        return
    for key in passed - set(known or passed):
        raise InputError(f"There is no setting '{learner.name}.{key}'.{suggest(key, known)}")


def _parameters(cls: type) -> list[str]:
    """What a class takes; nothing if it takes any keyword."""
    parameters = inspect.signature(cls).parameters
    return [] if any(p.kind == p.VAR_KEYWORD for p in parameters.values()) else list(parameters)


def _library_parameters(library: str) -> list[str]:
    if library == "lightgbm":
        return list(lightgbm_names())
    if library == "xgboost":
        return [*load_class("xgboost:XGBRegressor")().get_params(), "eta", "lambda", "alpha"]
    return [
        *_parameters(load_class("catboost:CatBoostClassifier")),
        *_parameters(load_class("catboost:CatBoostRegressor")),
    ]


@cache
def lightgbm_names() -> dict[str, str]:
    """Each of LightGBM's parameters and aliases, with its main name.

    They come from its C API, because importing the Python package takes a second.
    """
    package = Path(str(find_spec("lightgbm").origin)).parent  # type: ignore[union-attr]
    try:
        library = ctypes.CDLL(str(next(package.glob("lib/*lightgbm*"))))
    except (StopIteration, OSError):  # another layout, which the package itself knows
        library = load_class("lightgbm.basic:_LIB")
    text, length = ctypes.create_string_buffer(1 << 20), ctypes.c_int64()
    library.LGBM_DumpParamAliases(ctypes.c_int64(len(text)), ctypes.byref(length), text)
    aliases = json.loads(text.value)
    return {alias: name for name in aliases for alias in [name, *aliases[name]]}
