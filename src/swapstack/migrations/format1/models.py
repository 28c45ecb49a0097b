"""The four learners of format 1, for prediction only. Every constant here belongs to that format.

The weights of a supervised network have a first axis of members: each fold's bags in turn.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import lightgbm as lgb
import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file
from scipy.special import expit, softmax

from swapstack.config.load import matches
from swapstack.errors import InputError

Arrays = dict[str, np.ndarray]
Json = dict[str, Any]
BATCH_ROWS = 4096


def fold_predictions(folder: Path, model: Json, numbers: np.ndarray, codes: np.ndarray) -> Arrays:
    """For each fold that predicts new rows, `(learners, rows, outputs)`."""
    config, layout = model["config"], model["encoder"]["layout"]
    cells = _cells(model["encoder"], numbers, codes)
    batches = np.array_split(cells, len(cells) // BATCH_ROWS + 1)
    scores: dict[tuple[str, int], list[np.ndarray]] = {}  # a score for each autoencoder, if any

    def network(name: str, arrays: Arrays, variant: int) -> Iterator[np.ndarray]:
        if name == "embedding":
            return (_embedding(arrays, layout, batch) for batch in batches)
        dae = _load(folder / list(model["parts"]["dae"])[variant])
        settings = config["dae"] | [{}, *config["dae"]["variants"]][variant]
        features = ([_autoencoder(dae, settings, layout, b), _wide(layout, b)] for b in batches)
        return (_head(arrays, "", np.hstack(pair)) for pair in features)

    for name, files in model["parts"].items():  # each stage follows those that it builds on
        for file, trained in files.items():
            if not any(str(k) in model["blends"] for k in trained["folds"]):
                continue
            arrays, folds = _load(folder / file), trained["folds"]
            if name in ("embedding", "dae_net"):
                members = np.concatenate(list(network(name, arrays, trained["variant"])), axis=1)
                raw = members.reshape(len(folds), -1, *members.shape[1:]).mean(1)
                found = arrays["offset"][:, None] + arrays["scale"][:, None, None] * raw
            else:
                start = arrays["offset"]
                if name == "dae_lightgbm":
                    share = config["dae_lightgbm"]["strength"]
                    start = share * np.mean(scores["dae_net", folds[0]], 0) + (1 - share) * start
                found = [start + arrays["scale"] * _trees(arrays, model, numbers, codes)]
            for k, fold_scores in zip(folds, found, strict=True):
                scores.setdefault((name, k), []).append(fold_scores.astype(np.float32))

    def linked(name: str, k: int) -> np.ndarray:
        mean = np.mean(scores[name, k], axis=0).astype(float)
        if model["target"]["task"] == "regression":
            return mean
        return expit(mean) if model["target"]["task"] == "binary" else softmax(mean, 1)

    return {k: np.stack([linked(n, int(k)) for n in model["learners"]]) for k in model["blends"]}


def _load(path: Path) -> Arrays:
    try:
        return {name.removeprefix("weights/"): array for name, array in load_file(path).items()}
    except (OSError, SafetensorError) as error:
        raise InputError(f"{path} is absent or damaged ({error}). Restore it.") from None


def _trees(arrays: Arrays, model: Json, numbers: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """The mean raw score of the bags, `(rows, outputs)`."""
    schema, settings = model["columns"], model["config"]["lightgbm"]
    columns = [np.minimum(codes + 1, 64), numbers]
    for counts, column in zip(schema["counts"].values(), codes.T, strict=True):
        columns.append(np.array([*counts, 1, np.nan])[column])  # then unseen, then missing
    columns.append(np.isnan(numbers).sum(1) + (codes < 0).sum(1))
    for i, column in enumerate(codes.T):
        if f"statistics/{i}" in arrays:
            columns.append(arrays[f"statistics/{i}"][-1, column])
    names = [*schema["numeric"], *schema["levels"]]
    for i, pattern in enumerate(settings["count_together"]):
        keys = np.zeros(len(codes), np.uint64)
        for name, column in zip(names, [*numbers.T, *codes.T], strict=True):
            if matches(name, pattern):
                cells = np.nan_to_num(column + np.float32(0), nan=np.inf).astype(np.float32)
                keys = (keys ^ cells.view(np.uint32) ^ keys >> 32) * np.uint64(0x9E3779B97F4A7C15)
        known = arrays[f"keys/{i}"]
        place = np.searchsorted(known, keys).clip(max=len(known) - 1)
        columns.append(np.where(known[place] == keys, arrays[f"counts/{i}"][place], 1))

    features = np.column_stack([column.astype(np.float32) for column in columns])
    texts = (arrays[f"trees/{bag}"].tobytes().decode() for bag in range(settings["bags"]))
    raw = [lgb.Booster(model_str=text).predict(features, raw_score=True) for text in texts]
    return np.mean(np.array(raw), axis=0).reshape(len(features), -1)


def _cells(encoder: Json, numbers: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Scaled numbers, then pooled levels, with NaN for a missing cell: `(rows, columns)`."""
    scaled = [np.interp(x, *knots) for x, knots in zip(numbers.T, encoder["knots"], strict=True)]
    pooled = np.minimum(codes, np.array(encoder["layout"]["levels"]) - 1)
    cells = np.column_stack([*scaled, pooled]).astype(np.float32)
    cells[np.hstack([np.isnan(numbers), codes < 0])] = np.nan
    return cells


def _one_hot(layout: Json, cells: np.ndarray, max_levels: int) -> np.ndarray:
    numeric = len(layout["binary"])
    levels = [
        np.minimum(column, max_levels - 1)[:, None] == np.arange(min(count, max_levels))
        for column, count in zip(cells.T[numeric:], layout["levels"], strict=True)
    ]
    flags = np.isnan(cells)[:, layout["has_missing"]]
    return np.hstack([np.nan_to_num(cells[:, :numeric]), *levels, flags])


def _wide(layout: Json, cells: np.ndarray) -> np.ndarray:
    steps = [
        np.sign(np.nan_to_num(column[:, None] - np.float32(edges))) * (2.25 / len(edges) ** 0.9)
        for column, edges in zip(cells.T, layout["edges"], strict=False)
        if edges
    ]
    return 0.55 * np.hstack([_one_hot(layout, cells, 128), *steps])


def _autoencoder(arrays: Arrays, settings: Json, layout: Json, cells: np.ndarray) -> np.ndarray:
    x = _one_hot(layout, cells, settings["max_levels"])
    hidden = settings["hidden"]
    activations = []
    for i, width in enumerate(hidden):
        x = _linear(arrays, f"layers.{i}", x)
        if settings["shape"] == "bottleneck" and width == min(hidden):
            activations = [x]
            break
        x = x.clip(0)
        activations.append(x)
    return (np.hstack(activations) - arrays["centre"]) / arrays["spread"]


def _embedding(arrays: Arrays, layout: Json, cells: np.ndarray) -> np.ndarray:
    weight, numeric = arrays["embeddings.weight"], len(layout["binary"])
    values = cells[:, :numeric]
    joined = [_mlp(arrays, "fc_layers", np.hstack([np.nan_to_num(values), np.isnan(values)]))]
    joined[0] = np.broadcast_to(joined[0], (len(weight), *joined[0].shape[-2:]))
    embedded = [
        (np.searchsorted(np.float32(edges), column) + 0 * column, len(edges) + 1)
        for column, edges, ordinal in zip(values.T, layout["edges"], layout["ordinal"], strict=True)
        if ordinal
    ]
    for column, count in [*embedded, *zip(cells.T[numeric:], layout["levels"], strict=True)]:
        # The columns' tables lie end to end, and the first row of each is for a missing cell.
        width = min(round(1.6 * count**0.35), 16)
        table, weight = np.split(weight, [(count + 1) * width], axis=1)
        rows = np.nan_to_num(column + 1).astype(int)
        joined.append(table.reshape(len(table), -1, width)[:, rows])
    deep = _linear(arrays, "output", _mlp(arrays, "merge_layers", np.concatenate(joined, axis=2)))
    return 3 * deep + _head(arrays, "shallow.", _wide(layout, cells))


def _head(arrays: Arrays, prefix: str, x: np.ndarray) -> np.ndarray:
    scores = _linear(arrays, f"{prefix}linear", x)
    layers = _layers(arrays, f"{prefix}deep")
    if layers:
        scores += 2 * _linear(arrays, layers[-1], _mlp(arrays, f"{prefix}deep", x, depth=-1))
    return scores


def _mlp(arrays: Arrays, name: str, x: np.ndarray, depth: int | None = None) -> np.ndarray:
    for layer in _layers(arrays, name)[:depth]:
        x = _linear(arrays, layer, x).clip(0)
    return x


def _layers(arrays: Arrays, name: str) -> list[str]:
    return [f"{name}.{i}" for i in range(len(arrays)) if f"{name}.{i}.weight" in arrays]


def _linear(arrays: Arrays, name: str, x: np.ndarray) -> np.ndarray:
    return x @ arrays[f"{name}.weight"].mT + arrays[f"{name}.bias"]
