"""Settings of format 1, as today's."""

from typing import Any

from swapstack.progress import say

RETIRED = [("dae_lightgbm", "strength"), ("blend", "shrinkage")]


def upgraded(layer: dict[str, Any]) -> dict[str, Any]:
    """Competition files did not state their format, so any layer may hold a retired setting."""
    layer = dict(layer)
    if layer.get("format") == 1:  # a run's config.toml, whose dae_net is for frozen features
        del layer["format"]
        layer["dae_net"] = {"fine_tune": False} | layer.get("dae_net", {})
    for table, key in RETIRED:
        if isinstance(layer.get(table), dict) and key in layer[table]:
            layer[table] = {name: value for name, value in layer[table].items() if name != key}
            say(f"The setting {table}.{key} is retired, and has no effect.")
    return layer
