"""A learner: a name, a kind of estimator, and its settings."""

import inspect
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from swapstack import files, usercode
from swapstack.errors import InputError

if TYPE_CHECKING:
    from swapstack.table.table import Table
    from swapstack.task.task import Task


@dataclass(frozen=True)
class Kind:
    """A built-in kind: `learners/MODULE.py` has NAMEClassifier and NAMERegressor, or NAME."""

    module: str
    name: str
    settings: type
    uses_device: bool = True
    supervised: bool = True
    stage: str = ""  # the feature stage that it builds on
    all_variants: bool = False  # whether it is the mean over that stage's variants
    like: str = ""  # the learner whose settings it starts from
    library: str = ""  # whose own parameters pass through


@dataclass(frozen=True)
class Learner:
    name: str
    kind: Kind | str  # built in, or a class as `MODULE:NAME` or `FILE.py:NAME`
    settings: dict[str, Any]
    stages: tuple["Learner", ...] = ()
    files: dict[str, bytes] = field(default_factory=dict)  # the user's code, when the run began

    @property
    def supervised(self) -> bool:
        return isinstance(self.kind, str) or self.kind.supervised

    @property
    def uses_device(self) -> bool:
        if isinstance(self.kind, Kind):
            return self.kind.uses_device
        return "device" in inspect.signature(load_class(self.kind)).parameters

    @property
    def module(self) -> str:
        return f"learners/{'foreign' if isinstance(self.kind, str) else self.kind.module}.py"

    @property
    def portable_kind(self) -> str:
        """The same on any machine."""
        return Path(self.kind).name if isinstance(self.kind, str) else self.kind.name

    def estimator(
        self, objective: str, seed: int = 0, device: str = "cpu", stage: Any = None
    ) -> Any:
        """A new, unfitted estimator. `stage` is its fitted feature stage."""
        settings = {"random_state": seed, "device": device} | self.settings
        if isinstance(self.kind, str):
            from swapstack.learners.foreign import Foreign

            return Foreign.around(
                load_class(self._file_here() or self.kind), self.settings, seed, device
            )
        suffix = "Regressor" if objective in ("l1", "l2") else "Classifier"
        try:
            module = import_module(f"swapstack.learners.{self.kind.module}")
        except OSError as error:  # a library whose OpenMP runtime is absent
            raise InputError(
                f"{self.name} cannot load its library: {error}\nOn macOS, set up with "
                "scripts/run.sh, or run `brew install libomp`."
            ) from None
        built_on = {"autoencoder": stage} if stage else {}
        return getattr(module, self.kind.name + suffix * self.supervised)(**settings, **built_on)

    def check(self, objective: str, columns: list[str], weighted: bool) -> None:
        """Refuse, before any training, what only the estimator and the table can tell."""
        for learner in (*self.stages, self):
            try:
                learner.estimator(objective).check(objective, columns, weighted)
            except InputError:
                raise
            except (TypeError, ValueError) as error:
                raise InputError(f"{learner.name}: {error}") from None

    def memory(self, table: "Table", labelled: int, task: "Task") -> float:
        """About how many bytes one job needs, beyond the table."""
        stages = [stage.estimator(task.objective) for stage in self.stages]
        own = self.estimator(task.objective, stage=stages[0] if stages else None)
        largest = max(model.memory(table, labelled, task.outputs) for model in [own, *stages])
        return largest + own.memory_of_means(table, labelled, task.outputs)

    @contextmanager
    def running(self) -> Iterator[None]:
        """Inside, a class of the user's can be unpickled, and its errors show the user's line."""
        if kind := self._file_here():
            load_class(kind)
            with usercode.running(usercode.split(kind)[0]):
                yield
            return
        try:
            yield
        except (TypeError, ValueError) as error:
            if isinstance(self.kind, Kind) or isinstance(error, InputError):
                raise
            raise InputError(f"{self.name}: {self.kind} failed: {error}") from error

    def _file_here(self) -> str:
        """`FILE.py:NAME` as when the run began, even after an edit or on another machine."""
        if not self.files:
            return ""
        file = Path(usercode.split(str(self.kind))[0])
        here = {name: file.parent / name for name in self.files}
        if all(
            here[name].is_file() and here[name].read_bytes() == self.files[name] for name in here
        ):
            return str(self.kind)
        folder = Path(tempfile.mkdtemp())
        for name, content in self.files.items():
            files.write(folder / name, content)
        return str(folder / self.portable_kind)


def load_class(kind: str) -> Any:
    if usercode.split(kind)[0]:
        return usercode.load(kind)
    module, _, name = kind.partition(":")
    try:
        return getattr(import_module(module), name)
    except (ImportError, AttributeError, ValueError, TypeError) as error:
        raise InputError(f"Cannot load the kind {kind!r}: {error}.") from None
