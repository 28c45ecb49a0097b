"""Find how a sample's ids, such as 1_7_2012-02-03, are joined from the test file's columns."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from swapstack.config.settings import Config
from swapstack.errors import InputError
from swapstack.guess.findings import Findings
from swapstack.table import values
from swapstack.table.ids import row_numbers
from swapstack.table.read import read
from swapstack.table.sources import locate
from swapstack.table.submission import find_sample, id_column

SEPARATORS = ["_", "-", "__", "|", ":", "/", ".", " ", "x"]
MAX_PARTS = 6


def with_joined_id(config: Config, frames: Mapping[str, Any], found: Findings) -> Config:
    """The settings with an id such as "{Store}_{Date}", if that is how the sample's are made."""
    test, sample = frames.get("test"), frames.get("sample_submission")
    if test is None and "train" not in frames and config.test:
        test = locate(Path(config.input), config.test)
    if sample is None:
        sample = find_sample(config)
    if test is None or sample is None:
        return config
    sample = read(sample, "sample_submission", all_text=True)
    name = id_column(sample, "")
    if not name or name in config.targets or sample[name].hasnans:
        return config
    ids = pd.Index(sample[name].astype(str))
    if row_numbers(ids) is not None:
        return config
    template = _template(ids, read(test, "the test frame", all_text=True))
    if template:
        found.settings["id"], found.reasons["id"] = template, "as the sample's ids are made"
    return config.model_copy(update={"id": template})


def _template(ids: pd.Index, test: pd.DataFrame) -> str:
    """The way of joining columns that gives exactly these ids, or nothing."""
    test = test.dropna(axis=1)
    probe = values.sample(test, 50).astype(str)
    known = np.sort(ids.to_numpy(object))
    fits: dict[str, pd.Series] = {}
    for parts in _candidates(known, probe, pd.Series("", probe.index), {}):
        joined = pd.Series("", test.index)
        for name, separator in parts.items():
            joined = joined + separator + test[name].astype(str)
        template = "".join(f"{separator}{{{name}}}" for name, separator in parts.items())
        if np.array_equal(joined, ids):
            return template
        is_new = not any(joined.equals(other) for other in fits.values())
        if is_new and joined.is_unique and joined.isin(ids).all():
            fits[template] = joined
        if len(fits) > 1:  # as with 10 shops and 10 items, where 3_7 may be either way round
            raise InputError(
                f"The sample's ids, such as {ids[0]!r}, may be {' or '.join(fits)}. "
                f"""Say which with --set 'id="{template}"'."""
            )
    return next(iter(fits), "")


def _candidates(
    known: np.ndarray, probe: pd.DataFrame, start: pd.Series, parts: dict[str, str]
) -> Iterator[dict[str, str]]:
    """Add columns, each after its separator, for as long as every row's text begins a known id."""
    for name in probe.columns.drop(list(parts)):
        for separator in SEPARATORS if parts else [""]:
            texts = start + separator + probe[name]
            nearest = known[np.searchsorted(known, texts).clip(max=len(known) - 1)]
            if all(nearest == texts):
                yield parts | {name: separator}
            elif len(parts) + 1 < MAX_PARTS and all(map(str.startswith, nearest, texts)):
                yield from _candidates(known, probe, texts, parts | {name: separator})
