"""From names in the settings to stages and learners. A built-in kind is one line in `KINDS`."""

import re
from dataclasses import dataclass, fields, replace
from difflib import get_close_matches
from functools import cache
from importlib import import_module
from typing import Any

from pydantic import TypeAdapter, ValidationError
from pydantic_core import to_jsonable_python

from swapstack import usercode
from swapstack.config.load import Layer, explained, preset
from swapstack.config.settings import Config
from swapstack.errors import InputError, suggest
from swapstack.learners.any_estimator import AnyEstimator
from swapstack.learners.base import Learner
from swapstack.stages.any_transformer import AnyTransformer
from swapstack.stages.base import Estimator, Stage

KINDS = {
    "lightgbm": "learners.lightgbm:LightGBM",
    "embedding": "learners.embedding:Embedding",
    "neighbours": "learners.neighbours:Neighbours",
    "dae_net": "learners.dae_net:DaeNet",
    "dae_lightgbm": "learners.dae_lightgbm:DaeLightGBM",
    "catboost": "learners.catboost:CatBoost",
    "xgboost": "learners.xgboost:XGBoost",
    "dae": "stages.dae:Dae",
    "dae_summary": "stages.dae_summary:DaeSummary",
    "counts": "stages.counts:Counts",
    "extra_means": "stages.extra_means:ExtraMeans",
    "ratios": "stages.ratios:Ratios",
    "text": "stages.text:Text",
    "history": "stages.history:History",
    "target_means": "stages.target_means:TargetMeans",
}
TAKEN = ("blend", "target", "fold", "weight", "id")  # columns of oof.csv
NOT_ARGUMENTS = ("kind", "columns", "stages", "search", "variants")  # keys of a table
NOT_SETTINGS = ("random_state", "device", "autoencoder", "code", "params")  # a run fills these in
SHARED = ("target_encode", "scaling")  # settings of the run, for each estimator that has them


@dataclass(frozen=True)
class Step:
    """A named stage or learner, not yet fitted, and where its columns come from."""

    name: str
    estimator: Any
    columns: tuple[str, ...] = ()  # patterns; none stand for all
    stages: tuple["Step", ...] = ()  # those that the settings list: `columns` filters their output
    own_stages: tuple["Step", ...] = ()  # those that its kind asks for: they see only `columns`
    autoencoder: "Step | None" = None  # is fitted first, and given to the estimator

    @property
    def is_stage(self) -> bool:
        return isinstance(self.estimator, Stage)

    def with_needs(self) -> list["Step"]:
        """The steps that it builds on, then itself."""
        needs = [*self.stages, *self.own_stages, *filter(None, [self.autoencoder])]
        return [step for need in needs for step in need.with_needs()] + [self]


def learner(config: Config, name: str) -> list[Step]:
    """A learner's step. One that starts from the autoencoder has a step for each variant of it."""
    step = _step(config, name, Learner)
    if not step.autoencoder:
        return [step]
    return [replace(step, autoencoder=dae) for dae in stage(config, "dae", step.columns)]


def stage(config: Config, name: str, columns: tuple[str, ...] = ()) -> list[Step]:
    """A stage's step, then one for each of its variants."""
    variants = config.tables.get(name, {}).get("variants", [])
    if not isinstance(variants, list) or not all(isinstance(v, dict) for v in variants):
        raise InputError(f"{name}.variants is a list of tables, such as [{{swap_rate = 0.5}}].")
    steps = [_step(config, name, Stage), *(_step(config, name, Stage, v) for v in variants)]
    return [replace(step, columns=columns or step.columns) for step in steps]


def is_stage(config: Config, name: str) -> bool:
    if name in config.learners:
        return False
    kind = _kind(config, name)
    if kind in KINDS:
        return issubclass(built_in(kind), Stage)
    listed = [config.stages, *(table.get("stages", []) for table in config.tables.values())]
    return any(name in names for names in listed)


def resolved(config: Config, also: str = "") -> Config:
    """The settings, checked, with the defaults of all that is used. `also` joins the learners."""
    names = list(dict.fromkeys(config.learners))
    if also and also not in names and not is_stage(config, also):
        names.append(also)
    if not names:
        raise InputError("The setting `learners` is empty.")
    steps = [step for name in names for step in learner(config, name)]
    used = [need.name for step in steps for need in step.with_needs()]

    # A mistake in a table that is not in use is reported too. The preset's need no checking.
    for name, table in config.tables.items():
        is_presets = table == preset(config.preset).get(name)
        if name not in used and not is_presets and _kind(config, name) in KINDS:
            _step(config, name, Estimator)
    has_table = {*names, *config.tables, "dae"}
    tables = {name: _filled(config, name) for name in used if name in has_table}
    return config.model_copy(update=tables | {"learners": names})


def built_in(kind: str) -> Any:
    """The class of a built-in kind. Its library is loaded only now."""
    module, _, name = KINDS[kind].partition(":")
    try:
        return getattr(import_module(f"swapstack.{module}"), name)
    except ModuleNotFoundError as error:
        raise InputError(f'{kind} needs {error.name}: pip install ".[{error.name}]"') from None
    except OSError as error:  # a library whose OpenMP runtime is absent
        raise InputError(
            f"{kind} cannot load its library: {error}\nOn macOS, set up with scripts/run.sh, or "
            "run `brew install libomp`."
        ) from None


def defaults(config: Config, name: str) -> Layer:
    """What a built-in kind's settings are where the user says nothing, under this preset."""
    kind = _kind(config, name)
    if kind not in KINDS:
        return {}
    own = _settings(built_in(kind)())
    own = {key: value for key, value in own.items() if value is not None and key not in SHARED}
    return to_jsonable_python(own) | preset(config.preset).get(kind, {})


def _step(
    config: Config, name: str, role: type, changes: Layer = {}, above: tuple[str, ...] = ()
) -> Step:
    """`role` is Learner or Stage. `above` names the steps that asked for this one."""
    if name in above:
        raise InputError(f"The stage {name} is built on itself. Correct `{above[-1]}.stages`.")
    table = _table(config, name) | changes
    estimator = _estimator(config, name, table, role)
    columns = _names(table, name, "columns")
    listed = _names(table, name, "stages")
    if listed and not estimator.uses_labels:
        raise InputError(f"{name} is fitted once, on the table itself, so it takes no `stages`.")

    own_stages = []
    if isinstance(estimator, Learner):
        listed = tuple(dict.fromkeys([*config.stages, *listed]))
        for own, wanted in estimator.stages().items():
            is_listed = own in listed and _kind(config, own) == own
            if not is_listed:
                own_stages.append(_own_stage(config, own, wanted, columns))
    stages = [_step(config, other, Stage, above=(*above, name)) for other in listed]
    dae = stage(config, "dae", columns)[0] if hasattr(estimator, "autoencoder") else None
    return Step(name, estimator, columns, tuple(stages), tuple(own_stages), dae)


def _own_stage(config: Config, name: str, wanted: Stage, columns: tuple[str, ...]) -> Step:
    """A stage as a learner asks for it, with whatever the stage's own table changes."""
    table = config.tables.get(name, {})
    if table.get("kind", name) != name:  # the user has given the name to something else
        table = {}
    if name == "target_means" and config.tables.get("history", {}).get("time"):
        table = {"automatic": False} | table  # history has the means of the past alone
    estimator = _validated(type(wanted), name, _settings(wanted) | _arguments(table))
    columns = columns or _names(table, name, "columns")
    dae = stage(config, "dae", columns)[0] if hasattr(estimator, "autoencoder") else None
    return Step(name, estimator, columns, autoencoder=dae)


def _estimator(config: Config, name: str, table: Layer, role: type) -> Any:
    kind, arguments = _kind(config, name), _arguments(table)
    if kind in KINDS:
        cls = built_in(kind)
    else:
        cls = AnyTransformer if role is Stage else AnyEstimator
    if role is Learner and not issubclass(cls, Learner):
        raise InputError(
            f"{name} is a feature stage and predicts nothing, so take it out of `learners`. "
            f'To give a learner its columns, set LEARNER.stages = ["{name}"].'
        )
    if role is Stage and not issubclass(cls, Stage):
        raise InputError(f"{name} is a learner and adds no columns, so take it out of `stages`.")

    names = [field.name for field in fields(cls)]
    shared = {key: getattr(config, key) for key in SHARED if key in names}
    code = {} if kind in KINDS else {"code": usercode.Code.read(kind)}
    return _validated(cls, name, shared | arguments, **code)


def _validated(cls: Any, name: str, arguments: Layer, **filled_in: Any) -> Any:
    """The estimator. Where it wraps another library's, that one gets the unknown arguments."""
    names = [field.name for field in fields(cls)]
    settings = [key for key in names if key not in NOT_SETTINGS]
    params = {key: value for key, value in arguments.items() if key not in settings}
    own = {key: value for key, value in arguments.items() if key in settings}
    if params and "params" in names:
        own["params"] = params
    try:
        estimator = _adapter(cls).validate_python(own | filled_in)
    except ValidationError as error:
        raise explained(error, [], name) from None
    estimator.name = name

    known = estimator.known_params() if params else ()
    takes_any = "params" in names and not known
    for key in params:
        if key not in known and not takes_any:
            close = get_close_matches(key, [*settings, *NOT_ARGUMENTS, *known], n=1)
            hint = f" Did you mean '{name}.{close[0]}'?" if close else ""
            raise InputError(f"There is no setting '{name}.{key}'.{hint}")
    return estimator


def _kind(config: Config, name: str) -> str:
    """A key of `KINDS`, or a reference to a class."""
    kind = str(config.tables.get(name, {}).get("kind", name))
    if kind not in KINDS and (":" not in kind or kind == name):
        hint = suggest(kind, [*KINDS, *Config.model_fields, *config.tables.keys() - {kind}])
        raise InputError(
            f"There is no learner, stage or table {kind!r}.{hint} The built-in kinds are "
            f'{", ".join(KINDS)}; for another, set {name}.kind = "MODULE:CLASS" or "FILE.py:CLASS".'
        )
    if name in TAKEN or not re.fullmatch(r"[\w-]+", name):
        raise InputError(
            f"A learner cannot be called {name!r}. Use a plain name that is not in {TAKEN}."
        )
    return kind if kind in KINDS else usercode.located(kind)


def _table(config: Config, name: str) -> Layer:
    """The user's table, over the preset's for its kind, over that of the kind it starts from."""
    kind = _kind(config, name)
    inherited: Layer = {}
    if kind in KINDS:
        inherited = config.tables.get(getattr(built_in(kind), "starts_from", ""), {})
    return inherited | preset(config.preset).get(kind, {}) | config.tables.get(name, {})


def _filled(config: Config, name: str) -> Layer:
    """The table as a run stores it. One that starts from another's goes on following that."""
    kind, table = _kind(config, name), config.tables.get(name, {})
    if kind not in KINDS:
        return table | {"kind": kind}
    if getattr(built_in(kind), "starts_from", "") or name not in [*config.learners, "dae"]:
        return table
    return defaults(config, name) | table


def _names(table: Layer, name: str, key: str) -> tuple[str, ...]:
    names = table.get(key, [])
    if not isinstance(names, list) or not all(isinstance(own, str) for own in names):
        raise InputError(f"""{name}.{key} is a list of names, such as ["a", "b"], not {names!r}.""")
    return tuple(names)


def _arguments(table: Layer) -> Layer:
    return {key: value for key, value in table.items() if key not in NOT_ARGUMENTS}


def _settings(estimator: Estimator) -> Layer:
    own = estimator.get_params(deep=False)
    return {key: value for key, value in own.items() if key not in NOT_SETTINGS}


@cache
def _adapter(cls: type) -> TypeAdapter[Any]:
    return TypeAdapter(cls)
