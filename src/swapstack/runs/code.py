"""The code that a run carries, and the fingerprints that say when an edit calls for retraining."""

import ast
import hashlib
import io
import json
import platform
import tokenize
import zipfile
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path

import numpy as np
import pandas as pd

from swapstack import usercode

PACKAGE = Path(__file__).parents[1]
# Only these travel, so that no table or token does that was left lying in the package.
SUFFIXES = (".py", ".toml", ".html", ".css", ".js", ".tmpl")
# Other code reaches a model only through its table and settings, which are hashed themselves.
MODEL_CODE = ("learners/*", "stages/*", "nn/*", "task/labels.py", "task/mixing.py")
LIBRARIES = ("numpy", "pandas", "scipy", "scikit-learn", "lightgbm", "torch", "xgboost", "catboost")


@cache
def package_zip() -> bytes:
    """The package as it stood when first asked for. Equal code gives equal bytes."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for path in sorted(PACKAGE.rglob("[!.]*")):
            if path.suffix in SUFFIXES:
                undated = zipfile.ZipInfo(path.relative_to(PACKAGE.parent).as_posix())
                archive.writestr(undated, path.read_bytes(), zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


@cache
def fingerprint(module: str) -> str:
    """Of a module such as `swapstack.learners.lightgbm`, its model code, and the pipeline."""
    file = PACKAGE.parent.joinpath(*module.split(".")).with_suffix(".py")
    imported = usercode.with_imports([file], PACKAGE.parent, _is_model_code)
    paths = [*imported, PACKAGE / "pipeline.py"]
    return digest(module, *(logic(path.name, path.read_bytes()) for path in paths))


def user_fingerprint(code: usercode.Code) -> str:
    return digest(code.name, *(logic(name, content) for name, content in code.files.items()))


@cache
def logic(name: str, content: bytes) -> str:
    """A file's lines without comments, docstrings and blank lines.

    It is taken from the text, since each version of Python writes a syntax tree in its own way.

    >>> logic("a.py", b"'''About x.'''\\n\\nx = '#'  # one")
    "x = '#'"
    """
    if not name.endswith(".py"):  # a saved object, whose name holds its fingerprint
        return name
    lines = content.splitlines()
    for node in ast.walk(ast.parse(content)):
        documented = isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef)
        if documented and ast.get_docstring(node) is not None:  # type: ignore[arg-type]
            text = node.body[0]  # type: ignore[attr-defined]
            before = lines[text.lineno - 1][: text.col_offset]
            after = lines[text.end_lineno - 1][text.end_col_offset :]
            blank = [b""] * (text.end_lineno - text.lineno)
            lines[text.lineno - 1 : text.end_lineno] = [before + after, *blank]
    texts = [line.decode("utf-8-sig", "replace") for line in lines]
    for token in tokenize.tokenize(io.BytesIO(content).readline):
        if token.type == tokenize.COMMENT:
            row = token.start[0] - 1
            texts[row] = texts[row].removesuffix(token.string)
    return "\n".join(text.rstrip() for text in texts if text.strip())


@cache
def library_versions(*others: str) -> dict[str, str]:
    """Of Python, and of the libraries whose objects a stored model may hold."""
    versions = {"python": platform.python_version()}
    for name in [*LIBRARIES, *others]:
        with suppress(metadata.PackageNotFoundError, ValueError):
            versions[name] = metadata.version(name).partition("+")[0]
    return versions


def digest(*things: object) -> str:
    sha = hashlib.sha256()
    for thing in things:
        if isinstance(thing, pd.DataFrame):
            texts = thing.astype(str).where(thing.notna(), "")  # each pandas spells a gap its way
            thing = pd.util.hash_pandas_object(texts).to_numpy()
        if isinstance(thing, np.ndarray):
            sha.update(f"{thing.shape}{thing.dtype}".encode())
            sha.update(np.ascontiguousarray(thing.T).data)  # tables are stored by column
        elif isinstance(thing, bytes):
            sha.update(thing)
        else:
            sha.update(json.dumps(thing, sort_keys=True, default=str).encode())
    return sha.hexdigest()[:16]


def _is_model_code(path: Path) -> bool:
    if path.name == "standalone.py":  # which no run passes through
        return False
    return any(path.match(pattern) for pattern in MODEL_CODE)
