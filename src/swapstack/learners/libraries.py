"""Which parameters another library's model takes, so that a misspelt one is refused early."""

import ctypes
import inspect
import json
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from swapstack.errors import InputError, suggest
from swapstack.learners.learner import Learner, load_class


def check_parameters(learner: Learner) -> None:
    """Refuse a parameter that the learner's library or class does not have."""
    kind = learner.kind
    if isinstance(kind, str):
        if not isinstance(cls := load_class(kind), type) or not hasattr(cls, "fit"):
            raise InputError(f"{learner.name}: {kind} is no class with a method `fit`.")
        passed, known = learner.settings.keys() - {"target_encode"}, _parameters(cls)
    elif kind.library:
        if not find_spec(kind.library):
            cure = f'pip install ".[{kind.library}]"'
            raise InputError(f"{learner.name} needs {kind.library}: {cure}")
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
    classes = ["catboost:CatBoostClassifier", "catboost:CatBoostRegressor"]
    return [name for kind in classes for name in _parameters(load_class(kind))]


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
