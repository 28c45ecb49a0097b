"""Wait for a notebook, and bring its run folder back."""

import filecmp
import json
import shlex
from pathlib import Path

import tomlkit

from swapstack import files
from swapstack.config.load import map_paths, read_toml, submission_file
from swapstack.errors import InputError, RunError
from swapstack.kaggle import client
from swapstack.kaggle.job import FAILURE, LOG_LINES
from swapstack.kaggle.staging import contents, move, staging
from swapstack.runs.record import PUSH_OPTIONS, PUSHED, RUNS, SETTINGS, pushed, sha256
from swapstack.runs.summary import read_summary


def pull(notebook: str | None, output: Path | None, seconds: float) -> None:
    """Without `notebook`, it is the one pushed from `output`, or else the last one pushed."""
    notebook, folder = _choose(notebook, output)
    state, reason = client.await_end(notebook, seconds)
    log = client.log(notebook)
    files.write(folder / "notebook.log", log)
    tail = "\n".join(["The end of its log:", *log.splitlines()[-LOG_LINES:]])
    if state != "COMPLETE":
        raise RunError(f"{notebook} ended with status {state}. {reason}\n{tail}")

    with staging(folder) as stage:
        client.output(notebook, stage)
        results = [*stage.glob("runs/*/summary.json"), *stage.glob("runs/*/tuning")]
        found = sorted({path.parent for path in results})
        if (failure := stage / FAILURE).exists() or not found:
            why = failure.read_text("utf-8").strip() if failure.exists() else tail
            again = shlex.join(["swapstack", "push", *_as_pushed(folder), "--resume", notebook])
            raise RunError(
                f"{notebook} did not finish. {why}\nIts finished work is kept. To go on: {again}"
            )
        if len(found) > 1:
            raise InputError(
                f"{notebook} holds {len(found)} runs. Fetch them all with: "
                f"kaggle kernels output {notebook} -p FOLDER"
            )
        _bring(found[0], folder)

    if not (folder / "summary.json").exists():
        print(f"Pulled the search into {folder / 'tuning'}.")
        for best in sorted(folder.glob("tuning/*.toml")):
            print(best.read_text("utf-8"))
        return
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


def _as_pushed(folder: Path) -> list[str]:
    """The options that push this folder's run again."""
    if not (folder / SETTINGS).exists():
        return []
    options = folder / PUSH_OPTIONS
    more = json.loads(options.read_bytes()) if options.exists() else []
    return ["--competition", str(folder / SETTINGS), *more]


def _bring(fresh: Path, folder: Path) -> None:
    """Add a downloaded run to `folder`, unless that would change a file in it."""
    wanted = (fresh / "summary.json").exists() and read_summary(fresh).submission_sha256
    submission = fresh / "submission.csv"
    if wanted and not (submission.exists() and sha256(submission) == wanted):
        raise RunError("The submission did not arrive whole. Repeat the command.")
    if (fresh / "config.toml").exists():
        _use_local_paths(fresh / "config.toml", folder / SETTINGS)

    names = [name for name in contents(fresh) if not name.name.startswith(".")]
    for name in names:
        if (folder / name).exists() and not filecmp.cmp(fresh / name, folder / name, shallow=False):
            raise InputError(
                f"{folder / name} differs from the notebook's, and is kept. To have both, pull "
                "USER/NOTEBOOK into another --output."
            )
    for name in sorted(names, key=lambda name: name.name == "summary.json"):  # it vouches for all
        move(fresh / name, folder / name)


def _use_local_paths(settings: Path, as_pushed: Path) -> None:
    """Point the notebook's settings at this machine's data. The user's code is in the run."""
    local = read_toml(as_pushed) if as_pushed.exists() else {}
    by_name: dict[str, str] = {}
    map_paths(local, lambda path: by_name.setdefault(Path(path).name, path), str)
    changed = map_paths(read_toml(settings), lambda path: by_name.get(Path(path).name, path), str)
    changed["input"] = local.get("input", str(Path("input").resolve()))
    files.write(settings, tomlkit.dumps(changed))
