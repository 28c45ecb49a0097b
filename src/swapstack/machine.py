"""This machine: its cores and memory, within a container's limits, and whether it is Kaggle's."""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib import import_module
from pathlib import Path
from typing import Any

import joblib
import psutil
from threadpoolctl import threadpool_info, threadpool_limits

CGROUP = Path("/sys/fs/cgroup")
LIMIT_FILES = ["memory.max", "memory/memory.limit_in_bytes"]  # in cgroup versions 2 and 1

_threads: list[int] = []


def cores() -> int:
    wanted = os.environ.get("OMP_NUM_THREADS", "")
    if wanted.isdecimal() and int(wanted):
        return min(joblib.cpu_count(), int(wanted))
    return joblib.cpu_count()


def memory() -> int:
    """The bytes that this process may hold in all: those that it has, and those that are free."""
    limits = [psutil.virtual_memory().available + psutil.Process().memory_info().rss]
    for name in LIMIT_FILES:
        with suppress(OSError, ValueError):  # no such file, or "max"
            limits.append(int((CGROUP / name).read_text()))
    return min(limits)


def if_loaded(name: str) -> Any:
    """A module that is in use, or None. If another thread is still importing it, this waits."""
    return import_module(name) if name in sys.modules else None


def threads() -> int:
    """How many threads the job in hand has."""
    return _threads[-1] if _threads else cores()


@contextmanager
def using_threads(count: int) -> Iterator[None]:
    """Give the libraries that are loaded so many threads."""
    torch = if_loaded("torch")
    # On macOS, wheels bring an OpenMP runtime each, and threads that mix them crash.
    if (
        sys.platform == "darwin"
        and sum(lib["user_api"] == "openmp" for lib in threadpool_info()) > 1
    ):
        count = 1
    with ExitStack() as stack:
        if torch:
            stack.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(count)
        stack.enter_context(threadpool_limits(count))
        _threads.append(count)
        stack.callback(_threads.pop)
        yield


def kaggle_folder() -> Path:
    """In a Kaggle notebook, it holds `input` and `working`."""
    here = Path.cwd()
    is_working = here.name == "working" and (here.parent / "input").is_dir()
    return here.parent if is_working else Path("/kaggle")


def on_kaggle() -> bool:
    return (kaggle_folder() / "input").is_dir() and (kaggle_folder() / "working").is_dir()
