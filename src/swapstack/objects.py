"""Functions, classes and estimators from a notebook, saved as files that the settings can name.

The file's name holds a hash of what the object does, so a changed function retrains what it
affects, and an unchanged one retrains nothing, even after the kernel is restarted.
"""

import hashlib
import pickle
import re
import sys
from collections.abc import Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle

from swapstack import files
from swapstack.errors import InputError
from swapstack.usercode import PYTHON, is_installed

HEAP_TYPE = 1 << 9  # the flag of a class that was written in Python


def save(thing: Any) -> str:
    """Write the object to a temporary file, and return the reference to it."""
    name = getattr(thing, "__name__", type(thing).__name__)
    name = re.sub(r"\W", "", name)
    description = _Description(thing)

    # The user's own modules go in whole, since they may be edited or absent later.
    already = cloudpickle.list_registry_pickle_by_value()
    modules = [module for module in description.modules if module.__name__ not in already]
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        content = cloudpickle.dumps({name: thing})
    except (pickle.PicklingError, TypeError) as error:
        raise InputError(f"A run keeps its code, and {name} cannot be saved: {error}.") from None
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)
        # Or loading would overwrite the notebook's own class, with a frozen copy of its globals.
        cloudpickle.cloudpickle._DYNAMIC_CLASS_TRACKER_BY_CLASS.clear()
        cloudpickle.cloudpickle._DYNAMIC_CLASS_TRACKER_BY_ID.clear()

    path = files.scratch() / f"{name}-{description.fingerprint}.pickle"
    if not path.exists():
        files.write(path, pickle.dumps((PYTHON, content)))
    return f"{path}:{name}"


def fingerprint(thing: Any) -> str:
    """The same for two objects that would do the same."""
    return _Description(thing).fingerprint


def is_from_library(thing: Any) -> bool:
    """Whether a module, class or function can be imported by its name in another process."""
    if isinstance(thing, ModuleType):
        file = getattr(thing, "__file__", None)
        return is_installed(file) if file else thing.__name__ != "__main__"
    if thing.__module__ == "builtins":  # code that `exec` ran without a name claims this too
        return isinstance(thing, type) and not thing.__flags__ & HEAP_TYPE
    module = sys.modules.get(thing.__module__)
    return module is not None and is_from_library(module) and "<" not in thing.__qualname__


class _Description:
    """A hash of an object and of all that it uses. A pickle's own bytes differ between kernels."""

    def __init__(self, thing: Any) -> None:
        self.hash = hashlib.sha256()
        self.modules: set[ModuleType] = set()  # the user's own that it uses
        self.seen: dict[int, Any] = {}
        self.add(thing)
        self.fingerprint = self.hash.hexdigest()[:16]

    def add(self, thing: Any) -> None:
        if isinstance(thing, bytes):
            self.hash.update(thing)
        elif isinstance(thing, str | int | float | complex | None):
            self.hash.update(f"{thing!r},".encode())
        elif type(thing) in (list, tuple):
            self.add(len(thing))
            for part in thing:
                self.add(part)
        elif type(thing) is dict:
            self.add(list(thing.items()))
        elif type(thing) in (set, frozenset):
            self.add(sorted(thing, key=repr))
        elif id(thing) in self.seen:
            self.add(self.seen[id(thing)][0])
        else:
            self.seen[id(thing)] = len(self.seen), thing  # kept alive, so no other takes its id
            self.add(self._parts(thing))

    def _parts(self, thing: Any) -> Any:
        if isinstance(thing, CodeType):  # without its file and line, which change with the cell
            return [thing.co_code, thing.co_consts, thing.co_names, thing.co_varnames]
        if not isinstance(thing, ModuleType | type | FunctionType):
            return _state(thing)
        if is_from_library(thing):
            return [getattr(thing, "__module__", ""), thing.__name__]

        module = thing if isinstance(thing, ModuleType) else sys.modules.get(thing.__module__)
        if module and module.__name__ != "__main__" and not is_from_library(module):
            self.modules.add(module)
        if isinstance(thing, FunctionType):
            names = sorted(set(_names(thing.__code__)) & thing.__globals__.keys())
            used = {name: thing.__globals__[name] for name in names}
            defaults = [thing.__defaults__, thing.__kwdefaults__]
            return [thing.__code__, defaults, thing.__closure__, used, vars(thing)]
        # Python adds entries such as __slotnames__ to a class as it goes.
        own = {name: x for name, x in vars(thing).items() if callable(x) or name[:2] != "__"}
        return [thing.__name__, getattr(thing, "__bases__", ()), own]


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _state(thing: Any) -> Any:
    """What pickle would store of any other object."""
    reduce = cloudpickle.Pickler.dispatch_table.get(type(thing))
    try:
        state = reduce(thing) if reduce else thing.__reduce_ex__(4)
    except (TypeError, pickle.PicklingError):  # saving it will say so, if it is needed
        return type(thing).__name__
    if isinstance(state, str):
        return [state, getattr(thing, "__wrapped__", None)]
    return [list(part) if isinstance(part, Iterator) else part for part in state]
