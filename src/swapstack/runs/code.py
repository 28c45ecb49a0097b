"""The code that a run carries, and the fingerprints that say when an edit calls for retraining."""

import ast
import hashlib
import io
import json
import zipfile
from functools import cache
from pathlib import Path

import numpy as np

from swapstack import usercode

PACKAGE = Path(__file__).parents[1]
# Only these travel, so that no table or token does that was left lying in the package.
SUFFIXES = (".py", ".toml", ".html", ".css", ".js", ".tmpl")
# Other code reaches a model only through its table and settings, which are hashed themselves.
MODEL_CODE = ("learners", "nn", "stages")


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
    """Of a module such as `learners/lightgbm.py`, the model code it imports, and its caller."""
    imported = usercode.with_imports(PACKAGE / module, PACKAGE.parent, _is_model_code)
    return digest(*(logic(path.read_bytes()) for path in [*imported, PACKAGE / "runs/jobs.py"]))


def _is_model_code(path: Path) -> bool:
    # Settings are hashed by value, so a new default for one learner leaves the others alone.
    return path.parent.name in MODEL_CODE and path.name not in ("settings.py", "libraries.py")


def logic(source: bytes) -> str:
    """Source without its comments, docstrings and layout.

    >>> logic(b"x = 1  # one") == logic(b"'''About x.'''\\nx=1") != logic(b"x = 2")
    True
    """
    tree = ast.parse(source)
    for node in ast.walk(tree):
        documented = ast.Module | ast.ClassDef | ast.FunctionDef
        if isinstance(node, documented) and ast.get_docstring(node) is not None:
            del node.body[0]
    return ast.unparse(tree)


def digest(*things: object) -> str:
    sha = hashlib.sha256()
    for thing in things:
        if isinstance(thing, np.ndarray):
            sha.update(f"{thing.shape}{thing.dtype}".encode())
            sha.update(np.ascontiguousarray(thing.T).data)  # tables are stored by column
        else:
            sha.update(
                thing if isinstance(thing, bytes) else json.dumps(thing, sort_keys=True).encode()
            )
    return sha.hexdigest()[:16]
