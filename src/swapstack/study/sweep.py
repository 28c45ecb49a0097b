"""Fit every configuration on every split, and keep each result as it comes."""

import hashlib
import json
import time
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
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
        start = time.perf_counter()
        paths = {
            (name, step): folder / f"{number}-{name}-{step}.json"
            for name in configurations
            for step in steps
            if step != "umap" or number == 0  # a picture, of the first split alone
        }
        todo = {key: path for key, path in paths.items() if _kept(path) is None}
        if todo:
            _measure(todo, Split(samples, number, settings.seed), settings, device)
        for (name, step), path in paths.items():
            results[step][name].append(json.loads(path.read_bytes()))
        how = f"{time.perf_counter() - start:.0f} s" if todo else "done already"
        progress.say(f"Split {number + 1} of {splits}: {how}")
    return results


def _measure(
    paths: dict[tuple[str, str], Path], split: Split, settings: Settings, device: torch.device
) -> None:
    """Write the result of each configuration and step. Steps share a fit where they can."""
    downstream = Downstream(split)
    fit = lru_cache(maxsize=1)(Fit)
    for (name, step), path in paths.items():
        own = replace(settings, variational=True) if step in GENERATIVE else settings
        fitted = fit(split, name, own, device)
        if step == "downstream":
            result = downstream(fitted.latent())
        else:
            result = getattr(analysis, step)(fitted)
        files.write(path, json.dumps(result, default=lambda array: array.tolist()))


def _kept(path: Path) -> dict[str, Any] | None:
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError):
        return None
