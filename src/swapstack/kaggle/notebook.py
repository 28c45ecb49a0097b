"""The one script that a Kaggle notebook runs, and the settings as they read there and here."""

import base64
import io
import zipfile
from collections.abc import Callable, Iterable
from pathlib import Path
from string import Template

import tomlkit

from swapstack.config.load import Layer, merge
from swapstack.config.settings import Config
from swapstack.data.sources import reading
from swapstack.errors import InputError

PACKAGE = Path(__file__).parents[1]
# Only these travel, so that no table or token does that was left lying in the package.
CODE = (".py", ".toml", ".html", ".css", ".js", ".tmpl")
MAX_BYTES = 1_000_000  # Kaggle's limit


def script(config: Config, dataset: str, seconds: int) -> str:
    """Equal code and settings give equal text, wherever the checkout is."""
    text = Template((PACKAGE / "kaggle" / "script.tmpl").read_text("utf-8")).substitute(
        settings=_literal(_settings(config, dataset).splitlines(keepends=True)),
        features=_literal(_features(config).splitlines(keepends=True)),
        dataset=ascii(dataset),
        seconds=seconds,
        package=_literal(base64.encodebytes(_package()).decode().split()),
    )
    if len(text) >= MAX_BYTES:
        raise InputError(
            f"The notebook has {len(text):,} bytes, and Kaggle takes under {MAX_BYTES:,}. "
            "Take large tables out of your feature code."
        )
    return text


def paths(config: Config, place: Callable[[str], str] = str) -> Layer:
    """The settings that name files on this machine. `place` changes those that name tables."""
    outside = {
        name: {key: place(path) for key in ("oof", "test") if (path := getattr(tables, key))}
        for name, tables in config.blend.outside.items()
    }
    return {
        "input": config.input,
        "features": config.features,
        "folds": {"file": config.folds.file and place(config.folds.file)},
        "blend": {"outside": outside},
    }


def _settings(config: Config, dataset: str) -> str:
    by_name: dict[str, str] = {}

    def in_dataset(path: str) -> str:
        name = Path(path).name
        if not dataset:
            raise InputError(
                f"The settings name {path}, and a notebook carries no data. Upload it to a private "
                "Kaggle dataset, and name that with --dataset USER/NAME."
            )
        if by_name.setdefault(name, path) != path:
            raise InputError(f"{path} and {by_name[name]} would be one file there. Rename one.")
        return f"dataset/{name}"

    settings = merge(config.model_dump(), paths(config, in_dataset))
    settings["features"] = "features.py" if config.features else ""
    del settings["input"]  # found when the notebook runs
    return tomlkit.dumps(settings)


def _features(config: Config) -> str:
    if not config.features:
        return ""
    try:
        with reading(path := Path(config.features)):
            code = path.read_text(encoding="utf-8-sig")
        compile(code, path, "exec")
    except (SyntaxError, ValueError) as error:
        raise InputError(f"{path} is not valid Python in UTF-8: {error}") from None
    return code


def _package() -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for path in sorted(PACKAGE.rglob("[!.]*")):
            if path.suffix in CODE:
                undated = zipfile.ZipInfo(f"swapstack/{path.relative_to(PACKAGE).as_posix()}")
                archive.writestr(undated, path.read_bytes(), zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def _literal(pieces: Iterable[str]) -> str:
    """Python source for the pieces joined, one to a line. Whatever they hold stays text."""
    return "(\n" + ("".join(f"    {piece!a}\n" for piece in pieces) or "    ''\n") + ")"
