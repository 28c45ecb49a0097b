"""What it takes to run another library's estimator, or the user's, as a stage or a learner."""

import inspect
import io
import pickle
import re
import sys
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from copy import deepcopy
from typing import Any

import cloudpickle
import numpy as np
from sklearn.base import clone

from swapstack.errors import InputError
from swapstack.machine import if_loaded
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
                estimator = unfitted_copy(kind)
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
                for part in [estimator, *estimator.get_params().values()]:
                    _select_categories_as_strings(part)
                    _write_no_logs(part)
            if not hasattr(estimator, "fit") and not hasattr(estimator, "fit_transform"):
                raise InputError(f"{self.code.name} is no class with a method `fit`.")
            if hasattr(estimator, "_parameter_constraints"):  # scikit-learn's own check of values
                estimator._validate_params()
            yield estimator

    def keep(self, estimator: Any) -> None:
        """Store it as bytes, since it can be pickled and unpickled only while its code runs."""
        buffer = io.BytesIO()
        pickler = _WithoutDevice(buffer)
        pickler.dump(estimator)
        self.pickled_ = buffer.getvalue()
        self.was_on_gpu_ = pickler.saw_gpu or getattr(estimator, "device", None) == "cuda"

    @contextmanager
    def fitted(self) -> Iterator[Any]:
        """The estimator that was kept, moved to today's device if it was on a GPU."""
        with self._running(), _seeded(self.random_state):
            device = _resolved(self.device) if self.was_on_gpu_ else None
            yield _OnDevice(io.BytesIO(self.pickled_), device).load()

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
    """Marks every mention of a GPU, so that `_OnDevice` can put another device in its place."""

    saw_gpu = False

    def persistent_id(self, thing: Any) -> bytes | None:
        if type(thing) is str and re.fullmatch(r"cuda(:\d+)?", thing):
            self.saw_gpu |= thing != "cuda"  # which alone may be a word in a vocabulary
            return thing.encode()
        return None

    def reducer_override(self, thing: Any) -> Any:
        torch = if_loaded("torch")
        if torch and isinstance(thing, torch.device) and thing.type == "cuda":
            self.saw_gpu = True
            return torch.device, (str(thing),)
        if torch and isinstance(thing, torch.Tensor) and thing.is_cuda:
            is_parameter = isinstance(thing, torch.nn.Parameter)
            return _tensor, (thing.detach().cpu(), thing.device, is_parameter, thing.requires_grad)
        return super().reducer_override(thing)


class _OnDevice(pickle.Unpickler):
    """Without a `device`, nothing moves."""

    def __init__(self, file: io.BytesIO, device: str | None) -> None:
        super().__init__(file)
        self.device = device

    def persistent_load(self, name: bytes) -> str:
        return self.device or name.decode()


def _tensor(values: Any, device: Any, is_parameter: bool, requires_grad: bool) -> Any:
    import torch

    if is_parameter:
        return torch.nn.Parameter(values.to(device), requires_grad)
    return values.to(device).requires_grad_(requires_grad)


def _resolved(device: str) -> str:
    from swapstack.nn.device import pick_device  # torch is slow to load, and seldom needed here

    return str(pick_device(device))


def unfitted_copy(estimator: Any) -> Any:
    try:
        return clone(estimator, safe=False)
    except RuntimeError:  # one that copies its own arguments, as CatBoost does, cannot be cloned
        return deepcopy(estimator)


def _select_categories_as_strings(estimator: Any) -> None:
    """The user's strings reach a ColumnTransformer as categories, so its selectors must follow."""
    if not isinstance(getattr(estimator, "transformers", None), list):
        return
    for _, _, selector in estimator.transformers:
        for key in ("dtype_include", "dtype_exclude"):
            types = getattr(selector, key, None)
            types = list(types) if isinstance(types, list | tuple) else [types]
            if any(own in (object, str, "object", "O", "str", "string") for own in types):
                setattr(selector, key, [*types, "category"])


def _write_no_logs(estimator: Any) -> None:
    """Unless it is given a place, CatBoost leaves catboost_info/ in the working folder."""
    catboost = sys.modules.get("catboost")
    is_catboost = catboost and isinstance(estimator, catboost.CatBoost)
    if is_catboost and not {"allow_writing_files", "train_dir"} & estimator.get_params().keys():
        estimator.set_params(allow_writing_files=False)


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
        torch = if_loaded("torch")
        if torch:
            stack.enter_context(torch.random.fork_rng([]))
            torch.manual_seed(seed)
        yield
