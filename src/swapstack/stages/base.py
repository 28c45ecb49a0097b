"""What stages and learners share: they are scikit-learn estimators with typed settings."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Self, dataclass_transform

import numpy as np
from pydantic import ConfigDict, Field, PositiveInt
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state

from swapstack.table.schema import Schema
from swapstack.table.table import Table
from swapstack.task.labels import Labels

Rate = Annotated[float, Field(ge=0, lt=1)]
Share = Annotated[float, Field(gt=0, le=1)]
Layers = Sequence[PositiveInt]


@dataclass_transform(kw_only_default=True, eq_default=False)
class Settings:
    """Makes each subclass a dataclass, so that its fields are its arguments and its settings."""

    __pydantic_config__ = ConfigDict(
        extra="forbid", allow_inf_nan=False, arbitrary_types_allowed=True
    )

    def __init_subclass__(cls, **options: Any) -> None:
        dataclass(cls, kw_only=True, eq=False, repr=False)
        super().__init_subclass__(**options)


class Estimator(Settings, BaseEstimator):
    random_state: Any = 0
    device: str = "auto"

    name = "model"  # its name in the settings, which a run fills in
    uses_labels: ClassVar[bool] = True
    search: ClassVar[dict[str, Any]] = {}  # what `swapstack tune` tries

    @property
    def uses_gpu(self) -> bool:
        """Whether it trains on a GPU, where there is one."""
        return False

    @property
    def layers(self) -> Sequence[int]:
        """The sizes of its dense layers, for the estimate of a run's memory."""
        return ()

    @property
    def libraries(self) -> Sequence[str]:
        """Any unusual libraries whose versions a run should record."""
        return ()

    @property
    def seed(self) -> int:
        return int(check_random_state(self.random_state).randint(2**30))

    def known_params(self) -> Collection[str]:
        """Where it has a field `params` for another library's parameters, their names."""
        return ()

    def check(self, table: Table, labels: Labels) -> None:
        """Raise ValueError, before any training, if the settings do not suit the data."""

    def report(self) -> dict[str, np.ndarray]:
        """For the run's report: `curve`, and `importance` or `errors` by `features`."""
        return {}


class Stage(Estimator):
    """Adds columns.

    One that uses labels writes `fit_transform`, in which no row's columns may give its own label
    away. One that sets `uses_labels = False` writes `fit`, and is fitted once, on all rows.
    """

    test_rows = True  # whether `fit` gets the test rows too

    def applies(self, table: Table, has_extra: bool) -> bool:
        """Whether it has anything to add. Where it has not, no learner asks for it."""
        return True

    def fit(self, table: Table) -> Self:
        raise NotImplementedError

    def fit_transform(self, table: Table, labels: Labels) -> Table:
        raise NotImplementedError

    def transform(self, table: Table) -> Table:
        """The new columns alone."""
        raise NotImplementedError

    def width(self, table: Table, outputs: int) -> int:
        """About how many columns it adds, where that can be many."""
        return 0


def numeric_table(numbers: np.ndarray, names: Sequence[str]) -> Table:
    """A stage's columns, from `(rows, names)`."""
    no_codes = np.empty((len(numbers), 0), np.int32)
    return Table.of(Schema(numeric=list(names)), numbers.astype(np.float32, copy=False), no_codes)


def between(low: float, high: float, log: bool = True) -> dict[str, Any]:
    """A range in a search space."""
    return {"low": low, "high": high, "log": log}
