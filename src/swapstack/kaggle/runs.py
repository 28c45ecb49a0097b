"""List the runs: their scores here and on Kaggle, and how their settings differ."""

from functools import cache
from pathlib import Path

from swapstack.config.load import PRESETS, Layer, flatten, read_toml, validate
from swapstack.errors import InputError
from swapstack.kaggle import client
from swapstack.kaggle.record import SENT, SETTINGS, pushed, read_sent, read_summary, write_sent
from swapstack.progress import say

HEADER = ["run", "score", "public", "private", "settings that differ"]


def runs(parent: Path, refresh: bool) -> None:
    """With `refresh`, ask Kaggle first for the scores that have come since."""
    folders = sorted(path for path in parent.glob("*") if path.is_dir())
    if refresh:
        _refresh(folders)
    settings, scores = {}, {}
    for folder in folders:
        stored = [path for path in (folder / "config.toml", folder / SETTINGS) if path.is_file()]
        try:
            if stored:
                scores[folder], settings[folder] = _scores(folder), flatten(read_toml(stored[0]))
        except InputError as error:
            say(f"Left out: {error}")
    if not settings:
        print(f"There are no runs in {parent}.")
        return

    differences = _differences(list(settings.values()))
    rows = [[f.name, *scores[f], text] for f, text in zip(settings, differences, strict=True)]
    widths = [max(map(len, column)) for column in zip(HEADER, *rows, strict=True)]
    for row in [HEADER, *rows]:
        print("  ".join(map(str.ljust, row, widths)).rstrip())


def _scores(folder: Path) -> list[str]:
    if not (folder / "summary.json").exists():
        return ["not pulled" if pushed(folder) else "not finished", "-", "-"]
    summary = read_summary(folder)
    # A folder that was run again has another submission, which the old scores do not describe.
    sent = [s for s in read_sent(folder / SENT) if s.sha256 == summary.submission_sha256]
    public = [s.status.lower() for s in sent] + [s.public for s in sent if s.public]
    private = [s.private for s in sent if s.private]
    local = summary.describe() + " (demo)" * summary.demo
    return [local, ["-", *public][-1], ["-", *private][-1]]


def _differences(settings: list[Layer]) -> list[str]:
    """For each run, what sets it apart from others on its data, less what its preset implies."""
    data = [None if run.get("demo") else run.get("input") for run in settings]
    texts = []
    for run, own in zip(settings, data, strict=True):
        alike = [other for other, theirs in zip(settings, data, strict=True) if theirs == own]
        implied = _preset(str(run.get("preset"))) | {"input": run.get("input")}
        shown = {"input": Path(own).name} if own and len(set(data) - {None}) > 1 else {}
        if any(other.get("preset") != run.get("preset") for other in settings):
            shown["preset"] = str(run.get("preset"))
        for key, value in run.items():
            if value != implied.get(key) and any(other.get(key) != value for other in alike):
                shown[key] = value
        texts.append(" ".join(f"{key}={value}" for key, value in shown.items()))
    return texts


@cache
def _preset(name: str) -> Layer:
    path = PRESETS / f"{name}.toml"
    return flatten(validate(read_toml(path) if path.is_file() else {}).model_dump())


def _refresh(folders: list[Path]) -> None:
    listing = cache(lambda slug: {row["ref"]: row for row in client.submissions(slug)})
    for record in (folder / SENT for folder in folders if (folder / SENT).exists()):
        history = read_sent(record)
        for sent in history:
            if row := listing(client.competition(sent.slug)).get(sent.ref):
                sent.status = row["status"].rpartition(".")[2]
                sent.public, sent.private = row["publicScore"], row["privateScore"]
        write_sent(record, history)
