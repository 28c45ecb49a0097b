"""Fit every configuration on every split, and keep each result as it comes."""

import hashlib
import json
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import torch

from swapstack import files, progress
from swapstack.study import steps as analysis
from swapstack.study.downstream import Downstream
from swapstack.study.holdout import Split
from swapstack.study.model import Fit
from swapstack.study.samples import Samples
from swapstack.study.settings import GENERATIVE, Settings

FORMAT = 1  # raise it when a change to the code makes kept results unlike new ones
Results = dict[str, dict[str, list[dict[str, Any]]]]  # by step, configuration and split


def run(
    samples: Samples,
    settings: Settings,
    configurations: Sequence[str],
    steps: Sequence[str],
    splits: int,
    output: Path,
    device: torch.device,
) -> Results:
    # Other data or settings get another folder, so nothing stale is ever read.
    key = hashlib.sha256(repr((FORMAT, samples.digest(), settings)).encode()).hexdigest()
    folder = output / "parts" / key[:16]
    results: Results = {step: {name: [] for name in configurations} for step in steps}
    for number in range(splits):
        work, start = _Work(samples, number, settings, device), time.perf_counter()
        for name in configurations:
            for step in steps:
                if step == "umap" and number:  # a picture, of the first split alone
                    continue
                path = folder / f"{number}-{name}-{step}.json"
                if (result := _kept(path)) is None:
                    text = json.dumps(work.measure(name, step), default=lambda a: a.tolist())
                    files.write(path, text)
                    result = json.loads(text)
                results[step][name].append(result)
        how = f"{time.perf_counter() - start:.0f} s" if work.fits else "done already"
        progress.say(f"Split {number + 1} of {splits}: {how}")
    return results


def _kept(path: Path) -> dict[str, Any] | None:
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError):
        return None


class _Work:
    """The work on one split. Nothing is made until a step needs it."""

    def __init__(self, samples: Samples, number: int, settings: Settings, device: torch.device):
        self.samples, self.number, self.settings, self.device = samples, number, settings, device
        self.fits: dict[tuple[str, Settings], Fit] = {}

    @cached_property
    def split(self) -> Split:
        return Split(self.samples, self.number, self.settings.seed)

    @cached_property
    def downstream(self) -> Downstream:
        return Downstream(self.split)

    def measure(self, configuration: str, step: str) -> dict[str, Any]:
        settings = replace(self.settings, variational=True) if step in GENERATIVE else self.settings
        if (key := (configuration, settings)) not in self.fits:
            self.fits = {key: Fit(self.split, configuration, settings, self.device)}
        fit = self.fits[key]
        if step == "downstream":
            return self.downstream(fit.latent())
        measure: Callable[[Fit], dict[str, Any]] = getattr(analysis, step)
        return measure(fit)
