"""List the runs, best first: their scores here and on Kaggle, and what sets each apart."""

from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd

from swapstack.config.load import Layer, Options, flatten, load, read_toml
from swapstack.errors import InputError
from swapstack.migrations.format1.settings import RETIRED
from swapstack.progress import say
from swapstack.runs.record import SENT, SETTINGS, pushed, read_sent
from swapstack.runs.summary import Summary, read_summary

COLUMNS = ["run", "metric", "score", "state", "public", "private", "other_folds", "differences"]
NO_DIFFERENCE = {"format", "demo", "preset", "input", *map(".".join, RETIRED)}


def list_runs(parent: Path) -> pd.DataFrame:
    """A row for each run. `other_folds` marks those unlike most runs on the same data."""
    found = []
    for folder in sorted([*parent.glob("*"), *parent.glob("*/earlier/*")]):
        try:
            if stored := [
                path for path in (folder / "config.toml", folder / SETTINGS) if path.is_file()
            ]:
                found.append(
                    {"run": folder.relative_to(parent).as_posix()} | _facts(folder, stored[0])
                )
        except InputError as error:
            say(f"Left out: {error}")
    if not found:
        return pd.DataFrame(columns=COLUMNS)
    runs = pd.DataFrame(found).astype({"score": float, "rank": float})
    runs["differences"] = _differences(list(runs["settings"]), list(runs["data"]))
    runs = runs.sort_values(["data", "metric", "rank"], ascending=[False, False, True])
    commonest = runs.groupby("data")["folds"].transform(
        lambda own: max(own, key=lambda f: bool(f) * sum(own == f))
    )
    runs["other_folds"] = (runs["folds"] != commonest) & (runs["folds"] != "")
    return runs[COLUMNS].reset_index(drop=True)


def print_runs(parent: Path) -> None:
    runs = list_runs(parent)
    if runs.empty:
        print(f"There are no runs in {parent}.")
        return
    notes = runs["other_folds"].map({True: "[folds differ] ", False: ""}) + runs["differences"]
    rows = [["run", "score", "public", "private", "settings that differ"]]
    rows += runs[["run", "state", "public", "private"]].assign(notes=notes).to_numpy().tolist()
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())


def _facts(folder: Path, config: Path) -> dict[str, Any]:
    settings = read_toml(config)
    if outside := settings.get("blend", {}).pop("outside", None):
        settings["outside"] = list(outside)  # their names, without all their paths
    settings = flatten(settings)
    facts: dict[str, Any] = {
        "settings": settings,
        "data": "" if settings.get("demo") else str(settings.get("input", "")),
    }
    facts |= {"metric": "", "score": None, "rank": None, "folds": "", "public": "-", "private": "-"}
    if not (folder / "summary.json").exists():
        return facts | {"state": "not pulled" if pushed(folder) else "not finished"}
    summary = read_summary(folder)
    settings |= {f"code:{name}": digest[:8] for name, digest in summary.code.items()}
    score = summary.models["blend"].score
    # A folder that was run again has another submission, which the old scores do not describe.
    sent = [s for s in read_sent(folder / SENT) if s.sha256 == summary.submission_sha256]
    public = [s.status.lower() for s in sent] + [s.public for s in sent if s.public]
    return facts | {
        "metric": summary.metric,
        "score": score,
        "rank": score and (-score if summary.higher_is_better else score),
        "state": summary.describe() + " (demo)" * summary.demo,
        "folds": _folds(folder, summary),
        "public": ["-", *public][-1],
        "private": ["-", *(s.private for s in sent if s.private)][-1],
    }


def _folds(folder: Path, summary: Summary) -> str:
    if summary.format == 1:  # which stored no hash of its folds
        from swapstack.runs.finish import read_predictions

        with suppress(InputError):
            return read_predictions(folder).folds_hash()
    return summary.folds


def _differences(settings: list[Layer], data: list[str]) -> list[str]:
    """For each run, what sets it apart from others on its data, less what its preset implies."""
    texts = []
    for run, own in zip(settings, data, strict=True):
        alike = [other for other, theirs in zip(settings, data, strict=True) if theirs == own]
        shown = {"input": Path(own).name} if own and len(set(data) - {""}) > 1 else {}
        if any(other.get("preset") != run.get("preset") for other in settings):
            shown["preset"] = str(run.get("preset"))
        for key, value in run.items():
            # A learner that only this run has shows in `learners`, without all of its settings.
            table = (
                key.partition(".")[0] + "."
                if "." in key and not key.startswith(("code:", "columns."))
                else ""
            )
            peers = [other for other in alike if any(name.startswith(table) for name in other)]
            differs = key not in NO_DIFFERENCE and any(other.get(key) != value for other in peers)
            if differs and value != _preset(str(run.get("preset"))).get(key):
                shown[key] = value
        texts.append(" ".join(f"{key}={_brief(value)}" for key, value in shown.items()))
    return texts


def _brief(value: object) -> str:
    text = " ".join(str(value).split())
    if isinstance(value, list):
        text = f"[{','.join(map(_brief, value))}]"
    return text if len(text) <= 80 else f"{text[:79]}…"


@cache
def _preset(name: str) -> Layer:
    from swapstack.kinds import resolved

    try:
        return flatten(resolved(load(Options(preset=name), {})).model_dump())
    except InputError:  # an unknown preset, or one whose library is not installed
        return {}
