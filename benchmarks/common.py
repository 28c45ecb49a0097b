"""What the benchmarks share. Each prints a Markdown table, as docs/results.md quotes it."""

import json
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import psutil

from swapstack.config.load import Options, load
from swapstack.guess.complete import read_competition
from swapstack.table.dataset import Dataset
from swapstack.table.demo import write_demo

RUNS = Path("runs/benchmarks")


def header(*cells: str) -> None:
    print()
    row(*cells)
    row(*["---"] * len(cells))


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def kept(name: str, measure: Callable[[], Any]) -> Any:
    """A figure is measured once, so a benchmark goes on where it was stopped."""
    if not (path := RUNS / f"{name}.json").exists():
        figure = json.dumps(measure())
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(figure)
    return json.loads(path.read_text())


def porto(folder: Path) -> Dataset:
    return read_competition(load(Options(input=folder)))[1]


def demo(train_rows: int, test_rows: int = 1) -> Dataset:
    with TemporaryDirectory() as folder:
        write_demo(Path(folder), train_rows, test_rows)
        return porto(Path(folder))


def swapstack(*arguments: object) -> tuple[float, float]:
    """Run the command. Returns its seconds, and the peak memory of all its processes in GB."""
    command = [sys.executable, "-m", "swapstack", *map(str, arguments)]
    start, peak = time.perf_counter(), 0
    with psutil.Popen(command, stdout=sys.stderr) as process:
        while process.poll() is None:
            with suppress(psutil.Error):  # a worker has just ended
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in family))
            time.sleep(0.1)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return time.perf_counter() - start, peak / 1e9


def run(name: str, *arguments: object) -> float:
    """`swapstack run` into RUNS/name, once. Returns the seconds that it took."""
    places = ["--output", RUNS / name, "--submission", RUNS / f"{name}.csv"]
    return kept(f"{name}-seconds", lambda: swapstack("run", *places, *arguments)[0])


def gain(ours: str, theirs: str, digits: int = 4) -> str:
    """How much better one `RUN:LEARNER` is than another out of fold, with its 95% interval."""
    from swapstack import compare

    found = compare(RUNS / ours, RUNS / theirs).gain
    return f"{found.value:+.{digits}f} ± {found.margin:.{digits}f}"
