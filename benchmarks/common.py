"""What the benchmarks share. Each prints a Markdown table, as docs/results.md quotes it."""

import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import psutil

from swapstack.config.load import Options, load
from swapstack.data.demo import write_demo
from swapstack.learners.base import Data
from swapstack.pipeline.run import Run

RUNS = Path("runs/benchmarks")


def header(*cells: str) -> None:
    row(*cells)
    row(*["---"] * len(cells))


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def porto(folder: Path) -> Data:
    """Files in Porto Seguro's layout, as the learners see them."""
    return Run(load(Options(input=folder)), RUNS, None).stages.data


def demo(train_rows: int, test_rows: int = 1) -> Data:
    with TemporaryDirectory() as folder:
        write_demo(Path(folder), train_rows, test_rows)
        return porto(Path(folder))


def swapstack(*arguments: object) -> tuple[float, float]:
    """Run the command in a process of its own. Returns its seconds, and its peak memory in GB."""
    command = [sys.executable, "-m", "swapstack", *map(str, arguments)]
    start, peak = time.perf_counter(), 0
    with psutil.Popen(command, stdout=sys.stderr) as process:
        while process.poll() is None:
            peak = max(peak, process.memory_info().rss)
            time.sleep(0.02)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return time.perf_counter() - start, peak / 1e9


def run(name: str, *arguments: object) -> pd.DataFrame:
    """`swapstack run`, which reuses finished parts. Returns the out-of-fold predictions."""
    swapstack("run", "--output", RUNS / name, "--submission", RUNS / f"{name}.csv", *arguments)
    return pd.read_csv(RUNS / name / "oof.csv")
