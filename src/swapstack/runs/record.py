"""What a run folder records of its notebook and its submissions."""

from pathlib import Path

from pydantic import BaseModel, TypeAdapter, ValidationError

from swapstack import files
from swapstack.errors import InputError

RUNS = Path("runs")
PUSHED = Path("notebook", "pushed.txt")  # in a run folder: USER/NOTEBOOK, then its version
SETTINGS = Path("notebook", "settings.toml")  # as pushed, with this machine's paths
PUSH_OPTIONS = Path("notebook", "options.json")  # those of `push` that are no settings
SENT = "submissions.json"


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
    path = folder / PUSHED
    return path.read_text("utf-8").partition("\n")[0] if path.is_file() else ""


def read_sent(path: Path) -> list[Sent]:
    if not path.exists():
        return []
    try:
        return TypeAdapter(list[Sent]).validate_json(files.read(path))
    except ValidationError:
        raise InputError(f"{path} is damaged. Delete it: Kaggle has its own list.") from None


def write_sent(path: Path, sent: list[Sent]) -> None:
    files.write(path, TypeAdapter(list[Sent]).dump_json(sent, indent=2))
