"""Wait for a notebook, and bring its run folder back: first the results, then the models."""

import filecmp
import hashlib
import json
import re
import shlex
import shutil
from pathlib import Path

import tomlkit

from swapstack import files
from swapstack.config.load import map_paths, named_files, read_toml, submission_file
from swapstack.errors import InputError, RunError
from swapstack.kaggle import archive, client
from swapstack.kaggle.job import FAILURE, LOG_LINES
from swapstack.progress import say
from swapstack.runs.record import PUSH_OPTIONS, PUSHED, RUNS, SETTINGS, pushed
from swapstack.runs.summary import read_summary

# In a run folder: all that `submit`, `blend` and `compare` need.
RESULTS = r"(?:[^/]+\.(?:csv|json|toml|html)|(?:code|tuning)/.+)$"


def pull(notebook: str | None, output: Path | None, seconds: float) -> None:
    """Without `notebook`, it is the one pushed from `output`, or else the last one pushed."""
    notebook, folder = _choose(notebook, output)
    state, reason = client.await_end(notebook, seconds)
    log = client.log(notebook)
    files.write(folder / "notebook.log", log)
    tail = "\n".join(["The end of its log:", *log.splitlines()[-LOG_LINES:]])
    if state != "COMPLETE":
        raise RunError(f"{notebook} ended with status {state}. {reason}\n{tail}")

    # What has arrived stays here after a failure. Another version has another log.
    stage = folder / f".pull-{hashlib.sha256(f'{notebook}{log}'.encode()).hexdigest()[:12]}"
    with files.writing(folder):
        if not (stage / "run.txt").exists():
            client.output(notebook, stage, f"^(?:{re.escape(FAILURE)}$|runs/[^/]+/{RESULTS})")
            try:
                run = _finished_run(notebook, stage, folder, tail)
                _bring_results(run, folder)
            finally:
                shutil.rmtree(stage, ignore_errors=True)
            files.write(stage / "run.txt", run.relative_to(stage).as_posix())
        _announce(folder)
        _fetch_models(notebook, stage, folder)
        for leftover in folder.glob(".pull-*"):
            shutil.rmtree(leftover)


def _finished_run(notebook: str, stage: Path, folder: Path, tail: str) -> Path:
    results = [*stage.glob("runs/*/summary.json"), *stage.glob("runs/*/tuning")]
    found = sorted({path.parent for path in results})
    failure = stage / FAILURE
    if failure.exists() or not found:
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
    return found[0]


def _announce(folder: Path) -> None:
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


def _fetch_models(notebook: str, stage: Path, folder: Path) -> None:
    """The rest of the run, less the parts that an earlier attempt has fetched."""
    name = (stage / "run.txt").read_text("utf-8")
    run = stage / name
    whole = [
        f"{re.escape(part.name)}$" for part in run.glob(archive.PARTS) if archive.is_whole(part)
    ]
    unwanted = "|".join([RESULTS, r"\.", *whole])
    say("Fetching the models, which only `predict` and further training need.")
    again = "Repeat the command to go on with the models. The rest of the run is here."
    try:
        client.output(notebook, stage, f"^{re.escape(name)}/(?!{unwanted})")
    except RunError as error:
        raise RunError(f"{error}\n{again}") from None
    for part in sorted(run.glob(archive.PARTS)):
        if not archive.is_whole(part):
            part.unlink()
            raise RunError(f"{part.name} did not arrive whole. {again}")
        shutil.unpack_archive(part, run)
    _bring(run, folder)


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


def _bring_results(fresh: Path, folder: Path) -> None:
    wanted = (fresh / "summary.json").exists() and read_summary(fresh).submission_sha256
    submission = fresh / "submission.csv"
    if wanted and not (submission.exists() and files.sha256(submission) == wanted):
        raise RunError("The submission did not arrive whole. Repeat the command.")
    if (fresh / "config.toml").exists():
        _use_local_paths(fresh / "config.toml", folder / SETTINGS)
    _bring(fresh, folder)


def _bring(fresh: Path, folder: Path) -> None:
    """Add downloaded files to `folder`, unless that would change one in it."""
    paths = [path for path in archive.visible_files(fresh) if not path.match(archive.PARTS)]
    names = [path.relative_to(fresh) for path in paths]
    for name in names:
        if (folder / name).exists() and not filecmp.cmp(fresh / name, folder / name, shallow=False):
            raise InputError(
                f"{folder / name} differs from the notebook's, and is kept. To have both, pull "
                "USER/NOTEBOOK into another --output."
            )
    for name in sorted(names, key=lambda name: name.name == "summary.json"):  # it vouches for all
        files.move(fresh / name, folder / name)


def _use_local_paths(settings: Path, as_pushed: Path) -> None:
    """Point the notebook's settings at this machine's data. The user's code is in the run."""
    local = read_toml(as_pushed) if as_pushed.exists() else {}
    by_name = {Path(path).name: path for path in named_files(local)[0]}
    changed = map_paths(read_toml(settings), lambda path: by_name.get(Path(path).name, path), str)
    changed["input"] = local.get("input", str(Path("input").resolve()))
    files.write(settings, tomlkit.dumps(changed))
