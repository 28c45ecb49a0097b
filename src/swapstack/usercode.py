"""The user's own code, which the settings name by a reference.

mine.py:Model              a file
lib/mylib.models:Model     a module of a package in the folder lib
model-1a2b.pickle:Model    an object from a notebook, saved by objects.py
sklearn.svm:SVR            an installed library, which a run does not carry
"""

import ast
import importlib
import pickle
import re
import sys
import sysconfig
import tempfile
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any, Self

from swapstack import files
from swapstack.errors import InputError, RunError, suggest

PYTHON = "{}.{}".format(*sys.version_info)
INSTALLED = (Path(__file__).parent, Path(sysconfig.get_path("stdlib")))

# The modules of each version of the user's code, kept apart from those that the caller imported.
_versions: dict[tuple[object, ...], dict[str, ModuleType]] = {}


def split(reference: str) -> tuple[str, str]:
    """The file and the name in it. Both are empty if the reference is not to the user's code.

    >>> split("C:/mine.py:Model"), split("features.py"), split("sklearn.svm:SVR")
    (('C:/mine.py', 'Model'), ('features.py', ''), ('', ''))
    """
    found = re.fullmatch(r"(.+\.(?:py|pickle)|.+[/\\][\w.]+)(?::(\w+))?", reference)
    if not found:
        return "", ""
    return found[1], found[2] or ""


def located(reference: str) -> str:
    """`MODULE:NAME` with its folder, if it is the user's own module and no installed library."""
    module, _, name = reference.partition(":")
    package = module.partition(".")[0]
    is_module = package.isidentifier() and not split(reference)[0]
    spec = find_spec(package) if is_module else None
    if not spec:
        return reference
    places = list(spec.submodule_search_locations or [])
    if not places and spec.has_location:
        places = [str(spec.origin)]
    if not places or is_installed(places[0]):
        return reference
    return f"{Path(places[0]).resolve().parent / module}:{name}"


def load(reference: str) -> Any:
    """What the reference names, as its files now stand."""
    file, name = split(reference)
    if not file:
        return _from_library(reference)
    with running(file):
        module = _import(Path(file))
    if not hasattr(module, name):
        raise InputError(f"{file} defines no {name!r}.{suggest(name, vars(module))}")
    return getattr(module, name)


def load_saved(path: Path) -> dict[str, Any]:
    """An object that objects.py saved, by its name."""
    python, content = pickle.loads(files.read(path))
    if python != PYTHON:  # a function is saved as bytecode, which another version would crash on
        raise InputError(
            f"{path.name} was saved from a notebook under Python {python}, and this is {PYTHON}. "
            f"Use Python {python}, or put that code in a .py file and repeat the run."
        )
    return pickle.loads(content)


def is_installed(file: str) -> bool:
    """Whether a file belongs to a library, rather than to the user."""
    path = Path(file)
    in_packages = not {"site-packages", "dist-packages"}.isdisjoint(path.parts)
    return in_packages or any(path.is_relative_to(folder) for folder in INSTALLED)


def bundle(references: Iterable[str]) -> dict[str, bytes]:
    """The files that these references need, as they would lie in one folder."""
    contents: dict[str, bytes] = {}
    for reference in references:
        file = split(reference)[0]
        if not file:
            continue
        for name, content in _files(Path(file)).items():
            if contents.setdefault(name, content) != content:
                raise InputError(f"Two different files of yours are called {name}. Rename one.")
    return contents


@contextmanager
def running(file: str) -> Iterator[None]:
    """Inside, the file's imports give its own version, and an error shows the user's line."""
    path = Path(file)
    contents = _files(path)
    names = _module_names(path, contents)
    own = _versions.setdefault((file, *contents.items()), {})

    callers = {name: sys.modules.pop(name) for name in names if name in sys.modules}
    sys.modules.update(own)
    sys.path.insert(0, str(path.parent))
    bytecode_setting = sys.dont_write_bytecode
    sys.dont_write_bytecode = True  # it goes stale after a quick edit
    try:
        yield
    except (InputError, RunError):
        raise
    except Exception as error:
        raise _with_users_lines(error, path) from error
    finally:
        sys.dont_write_bytecode = bytecode_setting
        sys.path.remove(str(path.parent))
        own.update({name: sys.modules.pop(name) for name in names if name in sys.modules})
        sys.modules.update(callers)


@dataclass(frozen=True)
class Code:
    """A reference with a copy of its files, so that it runs the same after an edit or elsewhere."""

    reference: str
    files: dict[str, bytes]

    @classmethod
    def read(cls, reference: str) -> Self:
        return cls(reference, bundle([reference]))

    @property
    def name(self) -> str:
        """Without the folder, and so the same on any machine."""
        return Path(self.reference).name

    @contextmanager
    def running(self) -> Iterator[Any]:
        """Gives what the reference names. Inside, its objects can be pickled and unpickled."""
        if not self.files:
            yield load(self.reference)
            return
        folder = Path(self.reference).parent
        if not all(_holds(folder / name, content) for name, content in self.files.items()):
            folder = _copied(tuple(self.files.items()))
        reference = str(folder / self.name)
        found = load(reference)
        with running(split(reference)[0]):
            yield found


def with_imports(
    sources: list[Path], root: Path, follow: Callable[[Path], bool] = lambda path: True
) -> list[Path]:
    """These files, then those under `root` that they import, directly or not."""
    found = list(sources)
    for path in found:  # grows as it is walked
        for module in _imports(path, root):
            for imported in _module_files(root, module):
                if follow(imported) and imported not in found:
                    found.append(imported)
    return found


def _from_library(reference: str) -> Any:
    module, _, name = reference.partition(":")
    try:
        return getattr(importlib.import_module(module), name)
    except (ImportError, AttributeError, ValueError, TypeError) as error:
        raise InputError(f"Cannot load {reference!r}: {error}.") from None


def _import(path: Path) -> ModuleType:
    if path.suffix not in (".py", ".pickle"):
        importlib.invalidate_caches()
        return importlib.import_module(path.name)
    name = _private_name(path)
    if name not in sys.modules:
        module = sys.modules[name] = ModuleType(name)
        module.__file__ = str(path)
        importlib.invalidate_caches()
        try:
            if path.suffix == ".pickle":
                vars(module).update(load_saved(path))
            else:
                exec(compile(files.read(path), path, "exec"), vars(module))
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


def _private_name(path: Path) -> str:
    """Under this name a file called xgboost.py hides no library, wherever it is copied."""
    return "swapstack_user_" + path.stem.replace(".", "_")


def _files(path: Path) -> dict[str, bytes]:
    """The contents of the file and of its imports, by their place in its folder."""
    root = path.parent
    if path.suffix == ".pickle":
        paths = [path]
    elif path.suffix == ".py":
        paths = with_imports([path], root)
    else:
        paths = with_imports(_module_files(root, path.name.split(".")), root)
    return {own.relative_to(root).as_posix(): files.read(own) for own in paths}


def _module_names(path: Path, contents: Iterable[str]) -> set[str]:
    names = {_private_name(path)}
    for file in contents:
        if file != path.name:
            parts = Path(file).with_suffix("").parts
            names |= {".".join(parts[:depth]) for depth in range(1, len(parts) + 1)}
    return names


def _module_files(root: Path, parts: list[str]) -> list[Path]:
    """The files under `root` that run when this dotted name is imported."""
    places = [root.joinpath(*parts[:depth]) for depth in range(1, len(parts) + 1)]
    paths = [path for place in places for path in (place / "__init__.py", Path(f"{place}.py"))]
    return [path for path in paths if path.is_file()]


def _imports(path: Path, root: Path) -> Iterator[list[str]]:
    """Each dotted name that the file may import, in parts."""
    for node in ast.walk(_parsed(files.read(path), path)):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            package = list(path.relative_to(root).parts[: -node.level]) if node.level else []
            package += node.module.split(".") if node.module else []
            yield from ([*package, alias.name] for alias in node.names)


def _with_users_lines(error: Exception, path: Path) -> InputError:
    who = path.stem.rpartition("-")[0] if path.suffix == ".pickle" else path
    message = f"{who} failed with {type(error).__name__}: {error}"
    for frame in traceback.extract_tb(error.__traceback__):
        if not is_installed(frame.filename) and not frame.filename.startswith("<frozen"):
            message += f"\n  {frame.filename}, line {frame.lineno}: {frame.line}"
    return InputError(message)


@cache
def _parsed(source: bytes, path: Path) -> ast.Module:
    try:
        return ast.parse(source, path)
    except (SyntaxError, ValueError) as error:
        raise InputError(f"{path} is not valid Python in UTF-8: {error}") from None


@cache
def _copied(contents: tuple[tuple[str, bytes], ...]) -> Path:
    folder = Path(tempfile.mkdtemp(dir=files.scratch()))
    for name, content in contents:
        files.write(folder / name, content)
    return folder


def _holds(path: Path, content: bytes) -> bool:
    return path.is_file() and path.read_bytes() == content
