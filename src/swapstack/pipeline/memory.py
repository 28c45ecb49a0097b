"""Refuse work that cannot fit in memory, as early as that can be told."""

import psutil

from swapstack.config.settings import Config
from swapstack.data.dataset import find
from swapstack.data.sources import size
from swapstack.errors import InputError

BYTES_PER_DEMO_ROW = 1200  # measured on whole runs


def require_memory(needed: float, config: Config, cure: str) -> None:
    free = config.memory_gb * 1e9 or psutil.virtual_memory().available
    if needed > free:
        raise InputError(
            f"This run needs about {needed / 1e9:.2f} GB of memory, and has {free / 1e9:.2f} GB. "
            f"{cure} To try anyway, raise memory_gb."
        )


def check_demo(config: Config) -> None:
    needed = BYTES_PER_DEMO_ROW * (config.demo_train_rows + config.demo_test_rows)
    require_memory(needed, config, "Lower demo_train_rows and demo_test_rows.")


def check_files(config: Config) -> None:
    """Before they are read, their size is all that is known, and a run seldom needs less."""
    total = sum(size(find(config, name)) for name in (config.train, config.test) if name)
    cure = "That is only to read the files: take fewer rows or columns."
    require_memory(total, config, cure)
