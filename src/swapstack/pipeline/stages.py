"""Which stages a run has, whether they fit in memory, and training those not yet on disk."""

from collections.abc import Sequence
from pathlib import Path

import torch

from swapstack.config.settings import Config
from swapstack.errors import InputError, suggest
from swapstack.learners import LEARNERS
from swapstack.learners.base import Data, Part, Result
from swapstack.nn.device import devices
from swapstack.pipeline.memory import require_memory
from swapstack.pipeline.store import CheckpointFile, Names, load_result, save_result
from swapstack.pipeline.workers import Job, workers
from swapstack.progress import say


def with_needs(names: Sequence[str]) -> list[str]:
    """The stages in the order to run them.

    >>> with_needs(["dae_lightgbm", "dae_net"])
    ['dae', 'dae_net', 'dae_lightgbm']
    """
    order = []
    for name in names:
        if name not in LEARNERS:
            choices = ", ".join(LEARNERS)
            raise InputError(
                f"There is no learner {name!r}.{suggest(name, LEARNERS)} Choose from: {choices}."
            )
        order += [*with_needs([LEARNERS[name].needs] if LEARNERS[name].needs else []), name]
    return list(dict.fromkeys(order))


class Stages:
    def __init__(self, data: Data, config: Config, folder: Path) -> None:
        self.data, self.config, self.folder = data, config, folder / "models"
        self.names = Names(data, config)
        self.learners = {
            name: kind(data, config, torch.device("cpu")) for name, kind in LEARNERS.items()
        }

    def paths(self, name: str) -> dict[Part, Path]:
        return {part: self.folder / self.names(name, part) for part in self.learners[name].parts()}

    def finished(self, name: str) -> bool:
        return all(path.exists() for path in self.paths(name).values())

    def results(self, name: str) -> list[Result]:
        return [load_result(path, part) for part, path in self.paths(name).items()]

    def check(self, names: Sequence[str]) -> None:
        """Refuse, before any training, a device that is absent or a run that cannot fit."""
        data, config = self.data, self.config
        for name in names:
            self.learners[name].check()
        if not config.cluster:
            devices(config.device)
        table = data.table.numbers.nbytes + data.table.codes.nbytes
        scores = data.slices.size * data.target.outputs * 4 * (len(names) + 4)
        largest = max(names, key=lambda name: self.learners[name].memory())
        cure = (
            f"The largest stage is {largest}: make the layers or bags in its settings smaller, "
            "lower folds.count, or drop columns."
        )
        require_memory(4 * table + scores + self.learners[largest].memory(), config, cure)

    def train(self, names: Sequence[str]) -> None:
        with workers(self.data, self.config) as run:
            for name in names:
                learner, paths = self.learners[name], self.paths(name)
                parts = [part for part, path in paths.items() if not path.exists()]
                if len(parts) < len(paths):
                    say(f"{name}: reusing {len(paths) - len(parts)} of {len(paths)} finished parts")
                if not parts:
                    continue
                needed = self.results(learner.needs) if learner.needs else []
                saves = {p: CheckpointFile(paths[p], self.config.checkpoint_seconds) for p in parts}
                jobs = [Job(name, part, learner.given(part, needed), saves[part]) for part in parts]
                for done, result in enumerate(run(jobs), len(paths) - len(parts) + 1):
                    save_result(paths[result.part], result)
                    saves[result.part].path.unlink(missing_ok=True)
                    say(f"{name}: part {done} of {len(paths)} took {result.seconds:.1f} s")
