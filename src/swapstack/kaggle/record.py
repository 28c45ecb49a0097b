"""What a run folder says of itself and of Kaggle, read without loading torch."""

import hashlib
from pathlib import Path
from typing import Literal, TypeVar

from pydantic import BaseModel, TypeAdapter, ValidationError

from swapstack import files
from swapstack.data.sources import reading
from swapstack.errors import InputError

RUNS = Path("runs")
PUSHED = Path("notebook", "pushed.txt")  # in a run folder: USER/NOTEBOOK, once Kaggle has it
SETTINGS = Path("notebook", "settings.toml")  # as pushed, with this machine's paths
METADATA = Path("notebook", "kernel-metadata.json")
SENT = "submissions.json"
T = TypeVar("T")


class Score(BaseModel):
    score: float | None


class Summary(BaseModel):
    """The part of summary.json that is needed here."""

    format: Literal[1]
    demo: bool
    metric: str
    models: dict[str, Score]
    submission_sha256: str | None

    def describe(self) -> str:
        score = self.models["blend"].score
        return f"cv {self.metric} {'unknown' if score is None else f'{score:.5f}'}"


class Sent(BaseModel):
    """One submission. It has no `ref` until Kaggle is known to have taken it."""

    slug: str
    sha256: str
    message: str
    ref: int | None = None
    status: str = "UNCONFIRMED"
    public: str = ""
    private: str = ""
    error: str = ""


def pushed(folder: Path) -> str:
    """The notebook that was pushed for this run folder, if any."""
    return (folder / PUSHED).read_text("utf-8").strip() if (folder / PUSHED).is_file() else ""


def read_summary(folder: Path) -> Summary:
    return _read(folder / "summary.json", Summary, "Repeat the run to mend it.")


def read_sent(path: Path) -> list[Sent]:
    return _read(path, list[Sent], "Delete it: Kaggle has its own list.") if path.exists() else []


def write_sent(path: Path, sent: list[Sent]) -> None:
    files.write(path, TypeAdapter(list[Sent]).dump_json(sent, indent=2))


def sha256(path: Path) -> str:
    with reading(path), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def tag(digest: str) -> str:
    """Ends a submission's message, so that Kaggle's own list tells which file it was."""
    return f"[{digest[:12]}]"


def _read(path: Path, kind: type[T], cure: str) -> T:
    try:
        with reading(path):
            return TypeAdapter(kind).validate_json(path.read_bytes())
    except ValidationError:
        raise InputError(f"{path} is damaged. {cure}") from None
