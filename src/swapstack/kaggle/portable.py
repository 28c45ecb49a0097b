"""Refuse code that works here and cannot in a notebook. None of it is run to find out."""

import ast
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from swapstack import usercode
from swapstack.config.load import Layer, flatten
from swapstack.errors import InputError

READS = r"(read|scan)_\w+|open|load|loadtxt|genfromtxt"
WRITES = r"to_\w+|write\w*|save\w*|dump"
DATA = r"(?i).*\.(csv|tsv|txt|parquet|pq|feather|jsonl?|xlsx?|np[yz]|pkl|pickle|joblib|gz|zip)"
ON_KAGGLE = ("/kaggle", "../input")


def refuse_objects(settings: Layer) -> None:
    """An object from a notebook is stored as bytecode, which only one version of Python can run."""
    for key, value in flatten(settings).items():
        file, _, name = str(value).rpartition(":")
        if file.endswith(".pickle"):
            raise InputError(
                f"The setting {key} is {name}, an object from a notebook, and those do not travel "
                f"between versions of Python. Save the code that makes {name}, with its imports, "
                f"in a file such as mine.py, and push with --set {key}=mine.py:{name}."
            )


def refuse_reading(features: str) -> None:
    """Stop if `add_features` reads a file, unless its code knows where Kaggle keeps inputs."""
    file, name = usercode.split(features)
    modules = [ast.parse(source) for source in usercode.bundle([features]).values()]
    nodes = list(_reached(modules, name or "add_features"))
    calls = [node for node in nodes if isinstance(node, ast.Call)]
    if not any(re.fullmatch(READS, _name(call.func)) for call in calls):
        return
    written = {text for call in calls if _writes(call) for text in _texts(call.args)}
    texts = [text for text in _texts(nodes) if text not in written]
    data = [text for text in texts if re.fullmatch(DATA, text) or _is_here(text, Path(file).parent)]
    if data and not any(text.startswith(ON_KAGGLE) for text in texts):
        raise InputError(
            f"{file} reads {data[0]!r}, and a notebook carries no data. Add that table with the "
            "setting `join`; or have the code look under /kaggle/input, which holds the "
            "competition's files and those of --dataset USER/NAME."
        )


def _reached(modules: list[ast.Module], function: str) -> Iterator[ast.AST]:
    """The code that importing the files and calling the function may run, followed by name."""
    defined: dict[str, list[ast.AST]] = defaultdict(list)
    waiting: list[ast.AST] = [ast.Name(function)]
    for statement in (statement for module in modules for statement in module.body):
        if isinstance(statement, ast.FunctionDef | ast.ClassDef):
            defined[statement.name].append(statement)
        elif not (isinstance(statement, ast.If) and "__main__" in _texts(ast.walk(statement.test))):
            waiting.append(statement)
    while waiting:
        for node in ast.walk(waiting.pop()):
            yield node
            waiting += defined.pop(_name(node), [])


def _name(node: ast.AST) -> str:
    if isinstance(node, ast.alias) and node.asname:
        return node.name
    if isinstance(node, ast.Attribute):
        return node.attr
    return node.id if isinstance(node, ast.Name) else ""


def _writes(call: ast.Call) -> bool:
    if _name(call.func) == "open":
        return any(re.fullmatch("[wax]b?", mode) for mode in _texts(ast.walk(call)))
    return bool(re.fullmatch(WRITES, _name(call.func)))


def _texts(nodes: Iterable[ast.AST]) -> list[str]:
    constants = [node.value for node in nodes if isinstance(node, ast.Constant)]
    return [value for value in constants if isinstance(value, str)]


def _is_here(text: str, folder: Path) -> bool:
    return os.path.isfile(text) or os.path.isfile(folder / text)  # noqa: PTH113 - any text is safe
