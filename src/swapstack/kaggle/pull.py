"""Wait for a notebook, and bring its run folder back."""

import filecmp
import json
import shlex
from pathlib import Path

import tomlkit

from swapstack import files
from swapstack.config.load import Options, load, merge, read_toml, submission_file
from swapstack.errors import InputError, RunError
from swapstack.kaggle import client
from swapstack.kaggle.notebook import paths
from swapstack.kaggle.record import METADATA, PUSHED, RUNS, SETTINGS, pushed, read_summary, sha256
from swapstack.kaggle.staging import contents, move, staging
from swapstack.progress import say

LOG_LINES = 30


def pull(notebook: str | None, output: Path | None, seconds: float) -> None:
    """Without `notebook`, it is the one pushed from `output`, or else the last one pushed."""
    notebook, folder = _choose(notebook, output)
    state, reason = _wait(notebook, seconds)
    log = client.log(notebook)
    files.write(folder / "notebook.log", log)
    tail = "\n".join(["The end of its log:", *log.splitlines()[-LOG_LINES:]])
    if state != "COMPLETE":
        raise RunError(f"{notebook} ended with status {state}. {reason}\n{tail}")

    with staging(folder) as stage:
        client.output(notebook, stage)
        found = [path.parent for path in stage.glob("runs/*/summary.json")]
        if not found:
            again = shlex.join(["swapstack", "push", *_as_pushed(folder), "--resume", notebook])
            raise RunError(f"{notebook} did not finish its run. {tail}\nTo go on: {again}")
        if len(found) > 1:
            raise InputError(
                f"{notebook} holds {len(found)} runs. Fetch them all with: "
                f"kaggle kernels output {notebook} -p FOLDER"
            )
        _bring(found[0], folder)

    summary = read_summary(folder)
    print(f"Pulled into {folder}: {summary.describe()}")
    if summary.submission_sha256:
        submission = submission_file(folder, summary.demo)
        files.write_keeping(submission, (folder / "submission.csv").read_bytes())
        print(f"Submission: {submission}")


def _choose(notebook: str | None, output: Path | None) -> tuple[str, Path]:
    records = sorted(RUNS.glob(f"*/{PUSHED}"), key=lambda path: path.stat().st_mtime_ns)
    latest_first = [path.parents[1] for path in reversed(records)]
    if notebook:
        name = client.reference(notebook).partition("/")[2]
        known = [folder for folder in latest_first if pushed(folder) == notebook]
        return notebook, output or next(iter(known), RUNS / name.removeprefix("swapstack-"))
    folder = output or next(iter(latest_first), RUNS)
    if not pushed(folder):
        raise InputError(
            f"{folder} records no push. Run `swapstack push`, or `swapstack pull USER/NOTEBOOK`."
        )
    return client.reference(pushed(folder)), folder


def _wait(notebook: str, seconds: float) -> tuple[str, str]:
    seen = [("", "")]

    def ended() -> bool:
        if (now := client.status(notebook)) != seen[-1]:
            seen.append(now)
            say(f"{notebook}: {now[0]}")
        return now[0] not in ("QUEUED", "RUNNING", "CANCEL_REQUESTED")

    if not client.wait(ended, seconds):
        raise RunError(f"{notebook} is still {seen[-1][0]}. Repeat the command to go on waiting.")
    return seen[-1]


def _as_pushed(folder: Path) -> list[str]:
    """The options that push this folder's run again."""
    if not (folder / SETTINGS).exists():
        return []
    datasets = json.loads((folder / METADATA).read_bytes())["dataset_sources"]
    return ["--competition", str(folder / SETTINGS), *(f"--dataset={name}" for name in datasets)]


def _bring(fresh: Path, folder: Path) -> None:
    """Add a downloaded run to `folder`, unless that would change a file in it."""
    wanted, submission = read_summary(fresh).submission_sha256, fresh / "submission.csv"
    if wanted and not (submission.exists() and sha256(submission) == wanted):
        raise RunError("The submission did not arrive whole. Repeat the command.")

    # The notebook's paths mean nothing here.
    local = {"input": str(Path("input").resolve())}
    if (folder / SETTINGS).exists():
        local = paths(load(Options(competition=folder / SETTINGS)))
    settings = fresh / "config.toml"
    files.write(settings, tomlkit.dumps(merge(read_toml(settings), local)))

    names = [name for name in contents(fresh) if not name.name.startswith(".")]
    for name in names:
        if (folder / name).exists() and not filecmp.cmp(fresh / name, folder / name, shallow=False):
            raise InputError(
                f"{folder / name} differs from the notebook's, and is kept. To have both, pull "
                "USER/NOTEBOOK into another --output."
            )
    for name in sorted(names, key=lambda name: name.name == "summary.json"):  # it vouches for all
        move(fresh / name, folder / name)
