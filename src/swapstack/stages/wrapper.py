"""What it takes to run another library's estimator, or the user's, as a stage or a learner."""

import inspect
import io
import pickle
import sys
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import cloudpickle
import numpy as np
from sklearn.base import clone

from swapstack.errors import InputError
from swapstack.stages.base import Estimator
from swapstack.usercode import Code


class Wrapper(Estimator):
    """`code` names a class, which gets `params` as its arguments, or a ready-made estimator."""

    code: Code
    params: dict[str, Any] | None = None

    @property
    def uses_gpu(self) -> bool:
        with self.code.running() as kind:
            return not _is_instance(kind) and "device" in inspect.signature(kind).parameters

    @property
    def libraries(self) -> list[str]:
        return [] if self.code.files else [self.code.name.partition(":")[0].partition(".")[0]]

    def known_params(self) -> Collection[str]:
        with self.code.running() as kind:
            if _is_instance(kind):
                return kind.get_params() if hasattr(kind, "get_params") else ()
            arguments = inspect.signature(kind).parameters.values()
        takes_any = any(argument.kind == argument.VAR_KEYWORD for argument in arguments)
        return () if takes_any else [argument.name for argument in arguments]

    @contextmanager
    def unfitted(self) -> Iterator[Any]:
        """A new estimator, with the run's seed and device unless it has its own."""
        device = self._device()
        with self._running() as kind, _seeded(self.random_state):
            params = {key: _with_number_keys(value) for key, value in (self.params or {}).items()}
            if _is_instance(kind):
                estimator = clone(kind, safe=False)
            else:
                arguments = inspect.signature(kind).parameters
                ours = {"random_state": self.random_state, "device": device}
                estimator = kind(**{k: ours[k] for k in ours if k in arguments} | params)
                params = {}
            if hasattr(estimator, "get_params") and hasattr(estimator, "set_params"):
                unset = [key for key, value in estimator.get_params().items() if value is None]
                seeds = {key: self.random_state for key in unset if key.endswith("random_state")}
                if seeds or params:
                    estimator.set_params(**seeds | params)
            if not hasattr(estimator, "fit") and not hasattr(estimator, "fit_transform"):
                raise InputError(f"{self.code.name} is no class with a method `fit`.")
            if hasattr(estimator, "_parameter_constraints"):  # scikit-learn's own check of values
                estimator._validate_params()
            yield estimator

    def keep(self, estimator: Any) -> None:
        """Store it as bytes, since it can be pickled and unpickled only while its code runs."""
        buffer = io.BytesIO()
        _WithoutDevice(buffer).dump(estimator)
        self.pickled_ = buffer.getvalue()

    @contextmanager
    def fitted(self) -> Iterator[Any]:
        """The estimator that was kept, moved to today's device if it was on a GPU."""
        with self._running(), _seeded(self.random_state):
            yield _OnDevice(io.BytesIO(self.pickled_), self.device).load()

    def _device(self) -> str:
        return _resolved(self.device) if self.uses_gpu else "cpu"

    @contextmanager
    def _running(self) -> Iterator[Any]:
        try:
            with self.code.running() as kind:
                yield kind
        except (InputError, MemoryError):
            raise
        except Exception as error:  # a library's: the user's own are reported with their line
            raise InputError(f"{self.code.name} failed: {error}") from error


class _WithoutDevice(cloudpickle.Pickler):
    """Leaves out which GPU an object was on, so that it opens on any machine."""

    def persistent_id(self, thing: Any) -> str | None:
        is_device = type(thing).__name__ == "device" and type(thing).__module__ == "torch"
        if is_device and thing.type == "cuda":
            return "device"
        if isinstance(thing, str) and thing.startswith("cuda:") and thing[5:].isdecimal():
            return "name"
        return None


class _OnDevice(pickle.Unpickler):
    def __init__(self, file: io.BytesIO, device: str) -> None:
        super().__init__(file)
        self.device = device

    def persistent_load(self, kind: str) -> Any:
        import torch

        device = _resolved(self.device)
        return torch.device(device) if kind == "device" else device

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) != ("torch.storage", "_load_from_bytes"):
            return super().find_class(module, name)
        import torch

        from_gpus = {f"cuda:{i}": _resolved(self.device) for i in range(64)}
        return lambda content: torch.load(io.BytesIO(content), from_gpus, weights_only=False)


def _resolved(device: str) -> str:
    from swapstack.nn.device import pick_device  # torch is slow to load, and seldom needed here

    return str(pick_device(device))


def _is_instance(kind: Any) -> bool:
    return not isinstance(kind, type) and (hasattr(kind, "fit") or not callable(kind))


def _with_number_keys(value: Any) -> Any:
    """TOML's keys are text, and those of `class_weight` and the like are numbers.

    >>> _with_number_keys({"0": 1, "1": 5})
    {0: 1, 1: 5}
    """
    if isinstance(value, dict) and all(str(key).isdecimal() for key in value):
        return {int(key): inner for key, inner in value.items()}
    return value


@contextmanager
def _seeded(seed: int) -> Iterator[None]:
    """A model repeats without seeding itself, and the caller's generators stay as they were."""
    with ExitStack() as stack:
        stack.callback(np.random.set_state, np.random.get_state())  # noqa: NPY002
        np.random.seed(seed)  # noqa: NPY002
        if "torch" in sys.modules:
            torch = sys.modules["torch"]
            stack.enter_context(torch.random.fork_rng([]))
            torch.manual_seed(seed)
        yield
