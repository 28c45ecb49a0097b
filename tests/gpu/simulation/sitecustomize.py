"""With this folder on PYTHONPATH, every Python process finds two simulated GPUs.

A library is changed as it is imported, so a process that needs none starts as fast as ever.
"""

import ctypes
import os
import sys
from importlib import import_module
from importlib.machinery import PathFinder


def simulate_torch(load):
    ctypes.CDLL(os.environ["SIMULATED_GPU_HOOKS"], ctypes.RTLD_GLOBAL)
    load()
    import_module("simulated_gpu")


def simulate_catboost(load):
    """CatBoost judges the settings for a GPU, and then trains on the CPU."""
    load()
    import catboost
    from catboost import utils

    fit = catboost.CatBoost.fit

    def fit_on_cpu(self, *args, **kwargs):
        asked = self._init_params
        if asked.get("task_type") != "GPU":
            return fit(self, *args, **kwargs)
        options = self._get_canonized_params() | {"verbose": 0}
        shape = utils.DataMetaInfo(1000, 1, 0, utils.TargetStats(0, 1), False)
        utils.compute_training_options(options, shape)
        gpu_only = ("task_type", "devices", "gpu_ram_part", "bootstrap_type")
        self.__init__({key: value for key, value in asked.items() if key not in gpu_only})
        fit(self, *args, **kwargs)
        self._init_params = asked
        return self

    catboost.CatBoost.fit = fit_on_cpu


class Finder:
    def find_spec(self, name, path=None, target=None):
        simulate = {"torch": simulate_torch, "catboost": simulate_catboost}.get(name)
        spec = PathFinder.find_spec(name) if simulate else None
        if spec:
            execute = spec.loader.exec_module
            spec.loader.exec_module = lambda module: simulate(lambda: execute(module))
        return spec


sys.meta_path.insert(0, Finder())
