"""Any scikit-learn transformer as a stage. It gets a DataFrame, and is fitted in each fold."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from swapstack.errors import InputError
from swapstack.stages.base import Stage, numeric_table
from swapstack.stages.wrapper import Wrapper
from swapstack.table.schema import LARGEST
from swapstack.table.table import Table
from swapstack.task.labels import Labels


class AnyTransformer(Wrapper, Stage):
    def fit_transform(self, table: Table, labels: Labels) -> Table:
        X = table.to_frame()
        y = pd.Series(labels.y if labels.numeric else labels.y.astype(int))
        with self.unfitted() as transformer:
            if hasattr(transformer, "fit_transform"):
                output = transformer.fit_transform(X.copy(), y)
            else:
                transformer.fit(X.copy(), y)
                output = transformer.transform(X.copy())
            made = self._frame(output, X, transformer)
            self.keep(transformer)

        # A transformer may hand back the columns that it got, which the learners have already.
        new = [name for name in made if name not in X or not made[name].equals(X[name])]
        self.numeric_ = [name for name in new if _is_numeric(made[name])]
        self.counts_ = {
            name: _texts(made[name]).value_counts().to_dict()
            for name in new
            if name not in self.numeric_
        }
        return self._table(made)

    def transform(self, table: Table) -> Table:
        X = table.to_frame()
        with self.fitted() as transformer:
            made = self._frame(transformer.transform(X.copy()), X, transformer)
        lost = [name for name in [*self.numeric_, *self.counts_] if name not in made]
        if lost:
            raise InputError(
                f"{self.name} gave the column {lost[0]!r} for the training rows, and not for "
                "others. It must give the same columns for any rows."
            )
        return self._table(made)

    def check(self, table: Table, labels: Labels) -> None:
        with self.unfitted() as transformer:
            if not hasattr(transformer, "transform"):
                raise ValueError("a stage needs a method `transform`.")

    def _frame(self, output: Any, X: pd.DataFrame, transformer: Any) -> pd.DataFrame:
        """The output with names, and in the order of X."""
        if isinstance(output, pd.DataFrame | pd.Series):
            made = pd.DataFrame(output)
            made.columns = [f"{self.name}_{n}" if isinstance(n, int) else str(n) for n in made]
            if made.index.sort_values().equals(X.index):
                made = made.loc[X.index]
        else:
            made = pd.DataFrame(output.toarray() if sparse.issparse(output) else np.asarray(output))
            made.columns = self._names(transformer, made.shape[1])
        if len(made) != len(X) or not made.columns.is_unique:
            raise InputError(
                f"{self.name} got {len(X):,} rows and gave {len(made):,}. A stage must give one "
                "row for each, and no two columns of one name. One that takes a single column, as "
                "a vectorizer does, needs a ColumnTransformer around it."
            )
        return made.set_axis(X.index).infer_objects()

    def _names(self, transformer: Any, count: int) -> list[str]:
        try:
            return [str(name) for name in transformer.get_feature_names_out()]
        except AttributeError:  # a Pipeline has the method even where a step lacks it
            return [f"{self.name}_{i}" for i in range(count)]

    def _table(self, made: pd.DataFrame) -> Table:
        numbers = made[self.numeric_].apply(pd.to_numeric).to_numpy(np.float64, na_value=np.nan)
        table = numeric_table(numbers.clip(-LARGEST, LARGEST), self.numeric_)
        codes = np.empty((len(made), len(self.counts_)), np.int32)
        for i, (name, counts) in enumerate(self.counts_.items()):
            table.schema.levels[name] = list(counts)
            table.schema.counts[name] = list(counts.values())
            place = pd.Index(list(counts), object).get_indexer(_texts(made[name]))
            codes[:, i] = np.where(place < 0, len(counts), place)
            codes[made[name].isna(), i] = -1
        return Table.of(table.schema, table.numbers, codes)


def _is_numeric(column: pd.Series) -> bool:
    """Mapping a categorical column to its means gives categories, which are numbers really."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.cat.categories.dtype.kind == "f"
    return column.dtype.kind in "biufmM"


def _texts(column: pd.Series) -> pd.Series:
    return column.astype(object).map(str, na_action="ignore")
