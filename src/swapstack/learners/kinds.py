"""From the tables of the settings to learners. Nothing here loads torch."""

import inspect
import re
import sysconfig
from dataclasses import fields
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from swapstack import usercode
from swapstack.config.load import Layer, explained, preset
from swapstack.config.settings import Config
from swapstack.errors import InputError, suggest
from swapstack.learners import settings as s
from swapstack.learners.learner import Kind, Learner
from swapstack.learners.libraries import check_parameters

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
            check_parameters(built)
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
    usual = {key: repr(parameter.default) for key, parameter in defaults.items()}
    built_in = {f"swapstack.learners.{kind.module}": name for name, kind in KINDS.items()}
    kind = built_in.get(cls.__module__, f"{cls.__module__}:{cls.__name__}")
    changed = {key: value for key, value in own.items() if repr(value) != usual.get(key)}
    return {"kind": kind} | (changed.pop("params", {}) if kind in KINDS else {}) | changed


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


def _as_file(kind: str) -> str:
    """A module that is no installed library is the user's own file, which a run must carry."""
    module, _, name = kind.partition(":")
    spec = find_spec(module) if module.isidentifier() and not usercode.split(kind)[0] else None
    if not spec or not spec.origin or spec.submodule_search_locations is not None:
        return kind
    libraries = (sysconfig.get_path(place) for place in ("stdlib", "purelib"))
    installed = any(map(Path(spec.origin).is_relative_to, libraries))
    return kind if installed or not spec.origin.endswith(".py") else f"{spec.origin}:{name}"


def _table(config: Config, name: str) -> Layer:
    """The user's table over the preset's for its kind, and over that kind's defaults."""
    kind, table = _kind(config, name), config.tables.get(name, {})
    if isinstance(kind, str):
        return table | {"kind": _as_file(kind)}
    if kind.like:  # left sparse, so that it goes on following the other learner's settings
        return dict(table)
    adapter: TypeAdapter[Any] = TypeAdapter(kind.settings)
    defaults = adapter.dump_python(kind.settings(), mode="json", exclude_none=True)
    return dict(defaults | preset(config.preset).get(table.get("kind", name), {}) | table)


def _learner(config: Config, name: str, changes: Layer = {}) -> Learner:
    kind = _kind(config, name)
    inherited = config.tables.get(kind.like, {}) if isinstance(kind, Kind) else {}
    merged = inherited | _table(config, name) | changes
    table = {key: value for key, value in merged.items() if key not in OURS}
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
