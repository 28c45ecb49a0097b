"""Send a submission once, wait for its score, and record that beside the run."""

from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

from filelock import FileLock

from swapstack.config.load import Options, load
from swapstack.config.settings import Config
from swapstack.errors import InputError, RunError
from swapstack.files import sha256
from swapstack.kaggle import client
from swapstack.kaggle.check import DEMO, check
from swapstack.progress import say
from swapstack.runs.record import RUNS, SENT, Sent, pushed, read_sent, write_sent
from swapstack.runs.summary import read_summary
from swapstack.task.metrics import get_metric

RETRY = "Repeat the command to find out. Without --again, it sends nothing twice."
NOTEBOOK_SECONDS = 11 * 3600


def submit(
    what: Path | None,
    options: Options,
    note: str,
    seconds: float,
    again: bool,
    notebook: bool = False,
) -> None:
    """`what` is a run folder or a file. With `again`, a file that Kaggle has is sent anyway.

    With `notebook`, for a code competition, a notebook that predicts with the run is sent instead.
    """
    file, folder = _choose(what or options.output or _only_run())
    if folder:
        summary = read_summary(folder)
        if summary.demo:
            raise InputError(f"{file} {DEMO}")
        options = replace(options, competition=options.competition or folder / "config.toml")
        words = [folder.resolve().name, summary.describe()]
        record = folder / SENT
    else:
        words = [file.name, "no cv score"]
        record = file.with_name(f"{file.name}.{SENT}")
    config = load(options)
    digest = sha256(file)
    if notebook and not (folder and pushed(folder)):
        raise InputError(
            f"{file} was not made on Kaggle, so no notebook can attach its models. For a code "
            "competition, train with `swapstack push`, and `swapstack pull` that run."
        )
    # A run's own file holds what its metric needs.
    numbers = not folder and not _submits_labels(config.submit, config.metric)
    check(file, config.input, config.sample_submission, config.id, numbers)
    message = f"{', '.join(filter(None, [*words, note]))} {_tag(digest)}"
    new = Sent(slug=client.competition(config.slug), sha256=digest, message=message)

    try:
        lock = FileLock(record.with_name(f".{record.name}.lock")).acquire()
    except OSError as error:
        raise InputError(f"Cannot keep a record in {record.parent}: {error.strerror}.") from None
    with lock:  # or two commands at once would both find the file unsent
        history = read_sent(record)
        sent = None if again else _earlier(new, history)
        if sent:
            say(f"Kaggle has this file as submission {sent.ref}. To send it anyway: --again")
        else:
            version = _predicting_notebook(folder, config, digest) if folder and notebook else None
            sent = _send(file, new, history, record, version)
        write_sent(record, history)
        if seconds:
            _await_score(sent, seconds)
            write_sent(record, history)

    if sent.status == "ERROR":
        raise RunError(f"Kaggle could not score submission {sent.ref}: {sent.error}")
    if sent.status == "COMPLETE":
        private = f", private {sent.private}" if sent.private else ""
        print(f"{sent.message}: public score {sent.public or 'not shown'}{private}")
    elif seconds:
        raise RunError(f"Submission {sent.ref} is sent, and not yet scored. {RETRY}")


def refresh(parent: Path) -> None:
    """Ask Kaggle for the scores that have come since the runs in `parent` were submitted."""
    listing = cache(lambda slug: {row["ref"]: row for row in client.submissions(slug)})
    for record in sorted(parent.glob(f"*/{SENT}")):
        history = read_sent(record)
        for sent in history:
            row = listing(client.competition(sent.slug)).get(sent.ref)
            if row:
                sent.status = row["status"].rpartition(".")[2]
                sent.public = row["publicScore"]
                sent.private = row["privateScore"]
        write_sent(record, history)


def _predicting_notebook(folder: Path, config: Config, digest: str) -> tuple[str, int]:
    """Push a notebook that predicts with the run's models on Kaggle, and see it work once."""
    from swapstack.kaggle.job import LOG_LINES, Job
    from swapstack.kaggle.notebook import Notebook

    if config.blend.outside:
        raise InputError(
            f"{folder} blends outside predictions, and there are none for the hidden test rows. "
            "Push it again without blend.outside."
        )
    job = Job(["predict"], NOTEBOOK_SECONDS, trained=pushed(folder), submission_sha256=digest)
    files = Config(slug=config.slug, train=config.train, test=config.test)
    name, version = Notebook("predict", files, job, job.trained).push(folder / "notebook/predict")
    state, reason = client.await_end(name, NOTEBOOK_SECONDS)
    if state != "COMPLETE":
        tail = "\n".join(client.log(name).splitlines()[-LOG_LINES:])
        raise RunError(f"{name} ended with status {state}, and was not submitted. {reason}\n{tail}")
    return name, version


def _submits_labels(submit: str, metric: str) -> bool:
    return get_metric(metric).labels if submit == "auto" else submit == "labels"


def _only_run() -> Path:
    found = [path.parent for path in sorted(RUNS.glob("*/summary.json"))]
    real = [folder for folder in found if not read_summary(folder).demo] or found[:1]
    if len(real) != 1:
        choices = f"Choose from: {', '.join(map(str, real))}." if real else f"{RUNS} has no run."
        raise InputError(f"Name the run folder or the file to submit. {choices}")
    return real[0]


def _choose(what: Path) -> tuple[Path, Path | None]:
    """The file, and the run whose scores belong to it, if there is one."""
    if what.is_file():
        digest = sha256(what)
        for folder in [what.parent, RUNS / what.stem, *sorted(RUNS.glob("*"))]:
            with suppress(InputError):
                if read_summary(folder).submission_sha256 == digest:
                    return what, folder
        return what, None
    file = what / "submission.csv"
    if not (file.is_file() and (what / "summary.json").is_file()):
        raise InputError(f"{what} is neither a file nor a finished run. See `swapstack runs`.")
    if read_summary(what).submission_sha256 != sha256(file):
        raise InputError(
            f"The run's scores do not belong to {file}. Write it anew with `swapstack blend "
            f"--output {what}`, or name the file itself to send it without a score."
        )
    return file, what


def _earlier(new: Sent, history: list[Sent]) -> Sent | None:
    """This file's last submission, from our record or else from Kaggle's. It joins `history`."""
    same = [sent for sent in history if (sent.slug, sent.sha256) == (new.slug, new.sha256)]
    if same and same[-1].ref:
        return same[-1]
    known = {sent.ref for sent in same}
    for listed in client.submissions(new.slug):
        if _tag(new.sha256) in listed["description"] and listed["ref"] not in known:
            if not same:
                history.append(new)
            sent = same[-1] if same else new
            sent.ref = listed["ref"]
            sent.status = "PENDING"
            sent.message = listed["description"]
            return sent
    if same:
        raise RunError(
            "An earlier attempt broke off, and Kaggle does not list it yet. Try again in a minute. "
            "If it is still not there, send the file with --again."
        )
    return None


def _send(
    file: Path, sent: Sent, history: list[Sent], record: Path, notebook: tuple[str, int] | None
) -> Sent:
    write_sent(record, [*history, sent])  # first, so that it outlasts a kill or a lost answer
    try:
        sent.ref = client.submit(
            sent.slug, Path("submission.csv") if notebook else file, sent.message, notebook
        )
    except (InputError, client.Refused) as error:
        write_sent(record, history)
        if isinstance(error, client.Refused) and _is_over_limit(sent.slug):
            raise RunError("You have no submissions left today. Try again tomorrow.") from None
        if isinstance(error, client.Refused) and not notebook:
            raise RunError(f"{error}\nIf this is a code competition, add --notebook.") from None
        raise
    except RunError as error:
        raise RunError(f"{error}\nKaggle may have the file. {RETRY}") from None
    sent.status = "PENDING"
    history.append(sent)
    print(f"Sent as submission {sent.ref}: {sent.message}")
    return sent


def _is_over_limit(slug: str) -> bool:
    """Over the limit, Kaggle's refusal gives no reason, so it has to be asked."""
    with suppress(InputError, RunError):
        return client.submissions_left(slug) == 0
    return False


def _await_score(sent: Sent, seconds: float) -> None:
    def scored() -> bool:
        found = client.submission(sent.slug, sent.ref or 0)
        sent.status = found["Status"]
        sent.error = found.get("Error", "")
        sent.public = found.get("Public Score", "")
        sent.private = found.get("Private Score", "")
        return sent.status != "PENDING"

    client.wait(scored, seconds)


def _tag(digest: str) -> str:
    """Ends a submission's message, so that Kaggle's own list tells which file it was."""
    return f"[{digest[:12]}]"
