"""The kaggle CLI, with its printed answers read, since it often exits 0 when it has failed."""

import json
import os
import re
import subprocess
import sys
import time
from collections.abc import Callable
from importlib import metadata
from pathlib import Path
from typing import Any

from swapstack.errors import InputError, RunError
from swapstack.progress import say

SLUG = r"[A-Za-z0-9][\w-]*"
OLDEST = (2, 2, 5)  # before it, `submit` does not print whether Kaggle took the file
UPGRADE = 'pip install -U "kaggle>=2.2.5" six'
ANSWER_SECONDS = 300
TRANSFER_SECONDS = 4 * 3600


class Refused(RunError):
    """Kaggle said no. After any other failure, it may or may not have done as it was asked."""


def competition(slug: str) -> str:
    if not re.fullmatch(SLUG, slug):
        raise InputError(
            f"The setting `slug` is {slug!r}, which names no competition. Set it to the name in "
            "kaggle.com/competitions/NAME, in the competition file or with --set slug=NAME."
        )
    return slug


def reference(name: str) -> str:
    """The name of a notebook or a dataset, checked."""
    if not re.fullmatch(f"{SLUG}/{SLUG}", name):
        raise InputError(f"{name!r} is not of the form USER/NAME, as at the end of its address.")
    return name


def username() -> str:
    return _find(r"^- username: (?!None$)(\S+)", _call("config", "view"))


def download(slug: str, folder: Path) -> None:
    _call("competitions", "download", slug, f"--path={folder}", "--quiet", transfer=True)


def submit(slug: str, file: Path, message: str, notebook: tuple[str, int] | None = None) -> int:
    """Send a file, or a notebook's version that writes it. Returns the submission's number."""
    what = [f"--file={file}", f"--message={message}", "-q"]
    if notebook:
        what += [f"--kernel={notebook[0]}", f"--version={notebook[1]}"]
    said = _call("competitions", "submit", slug, *what, transfer=not notebook)
    sent = re.search(r"^Submission ref: (\d+)", said, re.MULTILINE)
    if sent:
        return int(sent[1])
    raise Refused(f"Kaggle refused the submission: {said or 'it gave no reason.'}")


def submissions(slug: str) -> list[dict[str, Any]]:
    """The latest submissions, newest first."""
    said = _call("competitions", "submissions", slug, "--format=json", "--page-size=200")
    return [] if said == "No submissions found" else json.loads(_find(r"(?s)^(\[.*\])$", said))


def submission(slug: str, ref: int) -> dict[str, str]:
    """Its `Status`, `Public Score`, `Private Score` and, if scoring failed, `Error`."""
    said = _call("competitions", "submission", str(ref), about=slug)
    said = re.sub(r"\n +", " ", said)  # a long value goes on, indented
    return {"Status": _find(r"^Status: +(\w+)", said)} | dict(re.findall(r"(.+?): *(.*)", said))


def submissions_left(slug: str) -> int:
    return int(_find(r"^Remaining today: (\d+)", _call("competitions", "submission-limits", slug)))


def push(folder: Path, slug: str) -> int:
    """Returns the number of the version that Kaggle now runs."""
    said = _call("kernels", "push", f"--path={folder}", about=slug)
    missing = re.search(r"not valid (\w+) sources.*: (.*)", said)
    if missing:
        cure = _rules(slug) if missing[1] == "competition" else "Check the name, and push again."
        raise InputError(
            f"Kaggle could not attach {missing[2]}, so the notebook that it has started lacks "
            f"that input: cancel it. {cure}"
        )
    if "successfully pushed" not in said:
        raise Refused(f"Kaggle refused the notebook: {said}")
    version = re.search(r"version (\d+)", said)
    return int(version[1]) if version else 1


def status(notebook: str) -> tuple[str, str]:
    """The notebook's state, such as RUNNING, and Kaggle's reason if it has failed."""
    said = _call("kernels", "status", notebook)
    state = _find(r'has status "(?:\w+\.)?(\w+)"', said)
    return state, said.partition("Failure message: ")[2].strip('"')


def output(notebook: str, folder: Path, pattern: str) -> None:
    """Fetch the files whose paths match. The CLI goes on with one that it had begun."""
    what = [f"--path={folder}", f"--file-pattern={pattern}", "--page-size=200", "--quiet"]
    _call("kernels", "output", notebook, *what, transfer=True)


def log(notebook: str) -> str:
    said = _call("kernels", "logs", notebook)
    try:
        return "".join(event["data"] for event in json.loads(said))
    except (ValueError, KeyError, TypeError):
        return said


def wait(done: Callable[[], bool], seconds: float) -> bool:
    """Ask, less and less often, until `done` or for so long. Rides out a few failures in a row."""
    deadline = time.monotonic() + seconds
    pause = 2.0
    failures = 0
    while True:
        try:
            if done():
                return True
            failures = 0
        except RunError as error:
            failures += 1
            if failures == 10 or time.monotonic() >= deadline:
                raise
            say(f"Asking again after this: {error}")
        left = deadline - time.monotonic()
        if left <= 0:
            return False
        time.sleep(min(pause, left))
        pause = min(2 * pause, 60)


def await_end(notebook: str, seconds: float) -> tuple[str, str]:
    """The notebook's last `status`. Each change on the way is printed."""
    state = reason = ""

    def ended() -> bool:
        nonlocal state, reason
        before = state
        state, reason = status(notebook)
        if state != before:
            say(f"{notebook}: {state}")
        return state not in ("QUEUED", "RUNNING", "CANCEL_REQUESTED")

    if not wait(ended, seconds):
        raise RunError(f"{notebook} is still {state}. Repeat the command to go on waiting.")
    return state, reason


def _check_version() -> None:
    try:
        version = metadata.version("kaggle")
    except metadata.PackageNotFoundError:
        raise InputError(f"The kaggle CLI is not installed: {UPGRADE}") from None
    if tuple(map(int, re.findall(r"\d+", version))) < OLDEST:
        raise InputError(f"The kaggle CLI is version {version}, which is too old: {UPGRADE}")


def _call(*arguments: str, about: str = "", transfer: bool = False) -> str:
    """What the CLI prints. `about` is the competition, where it is not the third argument."""
    _check_version()
    seconds = TRANSFER_SECONDS if transfer else ANSWER_SECONDS
    # In a process of its own, because `import kaggle` logs in. -P keeps a kaggle.py in the
    # current folder from standing in for it, and -W keeps upgrade notices out of its answers.
    try:
        done = subprocess.run(
            [sys.executable, "-P", "-m", "kaggle", "-W", *arguments],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            env=os.environ | {"PYTHONIOENCODING": "utf-8"},
            timeout=seconds,
        )
    except subprocess.TimeoutExpired:
        raise RunError(f"Kaggle gave no answer in {seconds} s. Check your connection.") from None
    if "User cancelled operation" in done.stdout.splitlines():
        raise KeyboardInterrupt
    if done.returncode:
        raise _explain(f"{done.stdout}\n{done.stderr}".strip(), about or "".join(arguments[2:3]))
    return done.stdout.strip()


def _explain(said: str, name: str) -> InputError | RunError:
    if "Authentication required" in said:
        return InputError(
            "Kaggle has no valid credentials for you. Run `kaggle auth login`, or make a token at "
            "https://www.kaggle.com/settings/api and set KAGGLE_API_TOKEN to it."
        )
    if re.search("No module named|invalid choice|unrecognized arguments", said):
        return InputError(f"The kaggle CLI is broken or old: {UPGRADE}")
    if "Cannot access kernel" in said:
        return InputError(f"You have no notebook {name}. Check the name, and who is logged in.")
    reason = said.rpartition("\n")[2] if "Traceback" in said else said.partition("\n\n")[0]
    if "accept its rules" in said:
        return InputError(f"Kaggle denies access ({reason}). {_rules(name)}")
    if "Could not find competition" in said or (
        "was not found" in said and "GetSubmission" not in said
    ):
        return InputError(f"Kaggle cannot find {name!r}, or it is closed. Check the name.")
    if re.search(r"4\d\d Client Error|Could not submit|StartSubmissionUpload", said):
        return Refused(f"Kaggle refused: {reason}")
    return RunError(f"The kaggle CLI failed: {reason}")


def _rules(slug: str) -> str:
    return f"Accept the rules at https://www.kaggle.com/competitions/{slug}/rules, then try again."


def _find(pattern: str, said: str) -> str:
    found = re.search(pattern, said, re.MULTILINE)
    if found:
        return found[1]
    raise RunError(f"The kaggle CLI gave an answer that swapstack cannot read: {said[-500:]}")
