"""Messages and progress bars, on standard error."""

import sys
import threading

from tqdm import tqdm

# Its default lock is a semaphore of the system, which a worker that is stopped would leak.
tqdm.set_lock(threading.RLock())


def say(message: str) -> None:
    """Print a line without breaking a bar."""
    tqdm.write(message, file=sys.stderr)


def bar(label: str, total: int, done: int = 0, unit: str = "epoch") -> tqdm:
    """A bar for long work. In a log, where nothing is redrawn, it is one line every 30 seconds."""
    if sys.stderr.isatty():
        return tqdm(desc=label, total=total, initial=done, unit=unit, leave=False, delay=0.5)
    return _LogLines(
        desc=label, total=total, initial=done, unit=unit, delay=30, mininterval=30, miniters=1
    )


class _LogLines(tqdm):
    def display(self, msg: str | None = None, pos: int | None = None) -> None:
        print(self.format_meter(**{**self.format_dict, "ncols": 0}), file=sys.stderr, flush=True)

    def close(self) -> None:
        self.disable = True
