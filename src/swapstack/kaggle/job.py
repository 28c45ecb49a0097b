"""What a pushed notebook does: run one swapstack command in a child process, and outlive it.

Kaggle hands over the output of a notebook that ends well. So after a failure that leaves finished
work, even a kill for lack of memory, the notebook notes the failure and exits with 0.
"""

import json
import os
import signal
import subprocess
import sys
import threading
from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from swapstack.config.load import Options, load
from swapstack.errors import RunError
from swapstack.kaggle import archive, inside
from swapstack.machine import kaggle_folder
from swapstack.table.sources import locate

FAILURE = "failure.txt"  # in the notebook's output, if the command did not finish
LOG_LINES = 30
GRACE_SECONDS = 120  # from asking the child to stop until it is killed
PROVE_GPU = "from swapstack.nn.device import devices; devices('cuda')"
NO_GPU = (
    "This notebook asked for a GPU and has none that works, so nothing was trained. Kaggle gives "
    "no GPU to an account without a verified phone number (kaggle.com/settings), or beyond the "
    "weekly quota. Put that right and push again, or push with --device cpu."
)
OTHER_RUN = "holds another run than your folder, which has changed since the pull. Push it anew."


@dataclass(frozen=True)
class Job:
    command: list[str]  # such as ["run"]
    seconds: int  # to work for at most
    gpu: bool = False
    dataset: str = ""  # USER/NAME: holds the files that the settings name as dataset/...
    trained: str = ""  # USER/NOTEBOOK: holds the run that `predict` uses
    submission_sha256: str = ""  # tells that run from any other

    def run(self, home: Path) -> int:
        """The notebook's exit status. `home` holds the package and competition.toml."""
        working = kaggle_folder() / "working"
        settings = home / "competition.toml"
        paths = os.pathsep.join(filter(None, [str(home), os.environ.get("PYTHONPATH")]))
        env = os.environ | {"PYTHONPATH": paths, "PYTHONUNBUFFERED": "1", "PYTHONUTF8": "1"}
        if self.gpu and subprocess.run([sys.executable, "-c", PROVE_GPU], env=env).returncode:
            print(NO_GPU, file=sys.stderr)
            return 2
        if self.dataset:
            (home / "dataset").symlink_to(inside.attached("datasets", self.dataset))

        arguments = ["--competition", str(settings)]
        if self.trained:
            # The test file is found only now: to score a submission, Kaggle swaps in a hidden one.
            config = load(Options(competition=settings))
            test = locate(inside.competition_folder(config.slug, config.train), config.test)
            found = sorted(inside.attached("notebooks", self.trained).glob("runs/*/summary.json"))
            hashes = [json.loads(path.read_bytes())["submission_sha256"] for path in found]
            if hashes != [self.submission_sha256]:
                print(f"{self.trained} {OTHER_RUN}", file=sys.stderr)
                return 2
            archive.copy_unpacked(found[0].parent, home / "run")
            arguments = [str(test or config.test), "--output", str(home / "run")]
            arguments += ["--submission", str(working / "submission.csv")]

        command = [sys.executable, "-m", "swapstack", *self.command, *arguments]
        failure = supervise(command, env, self.seconds)
        runs = sorted(working.glob("runs/*"))
        for run in runs:
            with suppress(OSError, RunError):  # on a full disk, the files stay as they are
                archive.pack(run)
        if not failure:
            return 0
        print(failure.partition("\n")[0], file=sys.stderr)
        if not any(file for run in runs for file in archive.work(run)):
            return 1
        with suppress(OSError):  # a full disk may be the failure
            (working / FAILURE).write_text(failure, encoding="utf-8")
        return 0


def supervise(command: list[str], env: dict[str, str], seconds: float) -> str:
    """Run the command, and pass on what it prints. Returns why it failed, or nothing."""
    tail: deque[str] = deque(maxlen=LOG_LINES)
    child = subprocess.Popen(
        command,
        env=env,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
        start_new_session=True,
        # A notebook may ignore Ctrl-C, and a child would inherit that.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )

    def relay() -> None:
        for line in child.stdout or []:
            print(line, end="", flush=True)
            tail.append(line)

    reader = threading.Thread(target=relay, daemon=True)
    reader.start()
    try:
        status = child.wait(seconds)
        reason = f"The command failed with exit status {status}."
        if status == -signal.SIGKILL:
            reason = "The command was killed, most likely for lack of memory."
    except subprocess.TimeoutExpired:
        status = 1
        reason = "Out of time."
        child.send_signal(signal.SIGINT)
        with suppress(subprocess.TimeoutExpired):
            status = child.wait(GRACE_SECONDS)
    finally:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(child.pid, signal.SIGKILL)  # its workers, which a killed child leaves behind
    reader.join(GRACE_SECONDS)
    return f"{reason}\n{''.join(tail)}" if status else ""
