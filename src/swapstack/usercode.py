"""The user's own Python files: features, learners and metrics, named as `FILE.py:NAME`."""

import ast
import importlib
import re
import sys
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

from swapstack.errors import InputError, RunError, suggest

_loaded: dict[str, tuple[list[bytes], ModuleType]] = {}  # by module name, with its files' text


def split(reference: str) -> tuple[str, str]:
    """The file and the name in it. The file is empty if `reference` names no Python file.

    >>> split("C:/mine.py:Model"), split("features.py"), split("sklearn.svm:SVR")
    (('C:/mine.py', 'Model'), ('features.py', ''), ('', ''))
    """
    found = re.fullmatch(r"(.+\.py)(?::(\w+))?", reference)
    return (found[1], found[2] or "") if found else ("", "")


def load(reference: str) -> Any:
    """The class or function that `FILE.py:NAME` names, as the file now stands."""
    file, name = split(reference)
    module = _module(Path(file))
    if not hasattr(module, name):
        raise InputError(f"{file} defines no {name!r}.{suggest(name, vars(module))}")
    return getattr(module, name)


def with_imports(
    file: Path, root: Path | None = None, follow: Callable[[Path], bool] = lambda path: True
) -> list[Path]:
    """The file, then those under `root`, by default its folder, that it imports directly or not."""
    root, found = root or file.parent, [file]
    for path in found:  # grows as it is walked
        for parts in _imports(path, root):
            for depth in range(1, len(parts) + 1):
                place = root.joinpath(*parts[:depth])
                candidates = [place.with_suffix(".py"), place / "__init__.py"]
                found += [c for c in candidates if c.is_file() and follow(c) and c not in found]
    return found


def bundle(references: Iterable[str]) -> dict[str, bytes]:
    """The files that these settings name, and their imports, as they would lie in one folder."""
    contents: dict[str, bytes] = {}
    for file in (Path(file) for file, _ in map(split, references) if file):
        for path in with_imports(file):
            name, content = path.relative_to(file.parent).as_posix(), path.read_bytes()
            if contents.setdefault(name, content) != content:
                raise InputError(f"Two different files of yours are called {name}. Rename one.")
    return contents


def parse(path: Path) -> ast.Module:
    try:
        return ast.parse(path.read_bytes(), path)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except (SyntaxError, ValueError) as error:
        raise InputError(f"{path} is not valid Python in UTF-8: {error}") from None


@contextmanager
def running(file: str) -> Iterator[None]:
    """Let code of `file` import the files beside it, and report its errors with the user's line."""
    folder = str(Path(file).parent)
    sys.path.insert(0, folder)
    writes_bytecode, sys.dont_write_bytecode = sys.dont_write_bytecode, True  # it can go stale
    try:
        yield
    except (InputError, RunError):
        raise
    except Exception as error:
        own = {str(path) for path in with_imports(Path(file))}
        frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename in own]
        lines = "".join(f"\n  {f.filename}, line {f.lineno}: {f.line}" for f in frames)
        raise InputError(f"{file} failed with {type(error).__name__}: {error}{lines}") from error
    finally:
        sys.path.remove(folder)
        sys.dont_write_bytecode = writes_bytecode


def _module(file: Path) -> ModuleType:
    # Pickles name their class's module, so the name is the same wherever the file is copied.
    name, paths = f"swapstack_user_{file.stem.replace('.', '_')}", with_imports(file)
    texts = [path.read_bytes() for path in paths]
    if name not in _loaded or _loaded[name][0] != texts:
        for path in paths[1:]:  # an earlier version may have been imported
            parts = path.relative_to(file.parent).with_suffix("").parts
            sys.modules.pop(".".join(parts).removesuffix(".__init__"), None)
        importlib.invalidate_caches()
        module = sys.modules[name] = ModuleType(name)
        module.__file__ = str(file)
        with running(str(file)):
            exec(compile(texts[0], file, "exec"), vars(module))
        _loaded[name] = texts, module
    return _loaded[name][1]


def _imports(path: Path, root: Path) -> Iterator[list[str]]:
    """Each dotted name that the file may import, in parts."""
    for node in ast.walk(parse(path)):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            package = list(path.relative_to(root).parts[: -node.level]) if node.level else []
            package += node.module.split(".") if node.module else []
            yield from ([*package, alias.name] for alias in node.names)
