"""What `swapstack tune` tries."""

from typing import Any

from pydantic import BaseModel, TypeAdapter, ValidationError

from swapstack.config.load import Layer
from swapstack.config.settings import Config
from swapstack.errors import InputError
from swapstack.learners.kinds import learner
from swapstack.learners.learner import Kind
from swapstack.learners.libraries import check_parameters


def _between(low: float, high: float, log: bool = True) -> dict[str, Any]:
    return {"low": low, "high": high, "log": log}


_TREES = {
    "leaves": _between(4, 256),
    "leaf_rows": _between(2, 300),
    "feature_fraction": _between(0.1, 1.0, log=False),
    "bagging_fraction": _between(0.4, 1.0, log=False),
    "l2": _between(0.01, 100.0),
    "extra_trees": [False, True],
}
_NETS = {
    "learning_rate": _between(0.0005, 0.01),
    "dropout": _between(0.0, 0.5, log=False),
    "swap_rate": _between(0.0, 0.5, log=False),
}
SEARCH: dict[str, dict[str, Any]] = {  # by module
    "lightgbm": _TREES,
    "dae_lightgbm": _TREES,
    "embedding": _NETS | {"l2": _between(0.1, 100.0), "merge_layers": [[32], [64], [256, 64]]},
    "dae_net": _NETS | {"epochs": _between(10, 100)},
    "neighbours": {
        "neighbours": _between(8, 64),
        "steps": _between(50, 600),
        "hidden": [0, 64, 256],
    },
    "catboost": {"depth": _between(3, 9, log=False), "l2_leaf_reg": _between(0.1, 100.0)},
    "xgboost": {
        "max_depth": _between(2, 10, log=False),
        "min_child_weight": _between(0.1, 100.0),
        "colsample_bytree": _between(0.2, 1.0, log=False),
        "reg_lambda": _between(0.01, 100.0),
    },
}


class Range(BaseModel, extra="forbid"):
    low: int | float
    high: int | float
    log: bool = False


def search_space(config: Config, name: str) -> Layer:
    """By setting, a list of choices or a `Range`: the table's `search`, or else the kind's own."""
    kind, table = learner(config, name).kind, config.tables[name]
    space = table.get("search") or (isinstance(kind, Kind) and SEARCH.get(kind.module))
    example = f"{name}.search = {{ alpha = {{ low = 0.01, high = 100.0, log = true }} }}"
    if not space:
        raise InputError(f"{name} has no search space. Give it one, such as {example}.")
    try:
        checked = TypeAdapter(dict[str, Range | list[Any]]).validate_python(space)
    except ValidationError:
        raise InputError(f"A search maps settings to lists or ranges, as in {example}.") from None
    for key, values in checked.items():
        ends = values if isinstance(values, list) else [values.low, values.high]
        if isinstance(values, Range) and (ends[0] > ends[1] or (values.log and ends[0] <= 0)):
            raise InputError(f"{name}.search.{key} needs low <= high and, with log, low above 0.")
        if not ends:
            raise InputError(f"{name}.search.{key} lists no choice.")
        for value in ends:
            check_parameters(learner(config, name, {key: value}))
    return dict(space)
