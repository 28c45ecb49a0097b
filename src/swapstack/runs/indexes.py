"""The indexes of the DataFrames that a run was given, kept for the frames that it gives back."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa


def index_files(frames: Mapping[str, Any], labelled: np.ndarray) -> dict[str, bytes]:
    """By file name. `labelled` marks the training rows that were kept."""
    contents = {}
    for name in ("train", "test"):
        if not isinstance(frames.get(name), pd.DataFrame):
            continue
        index = frames[name].index[labelled] if name == "train" else frames[name].index
        try:
            content = pd.DataFrame({"row": 0}, index).to_parquet()
        except pa.ArrowException:  # labels of several types
            content = pd.DataFrame({"row": 0}, index.astype(str)).to_parquet()
        contents[f"{name}_index.parquet"] = content
    return contents


def stored_index(folder: Path, name: str) -> pd.Index | None:
    """Of the "train" or the "test" frame, if the run had one."""
    path = folder / f"{name}_index.parquet"
    return pd.read_parquet(path).index if path.exists() else None
