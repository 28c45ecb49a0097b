"""Turn dates, compound codes and free text into plain columns."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from swapstack.config.settings import Role
from swapstack.errors import InputError
from swapstack.table import dates, values

MAX_WORDS = 50
# Thai, Lao, Burmese, Khmer, Japanese and Chinese have no spaces, so each pair of signs is a word.
UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
LETTER = rf"[^\W{UNSPACED}]"
WORD = rf"(?=([{UNSPACED}]{{2}}|(?<!{LETTER}){LETTER}{{2,}}))"


def fit_recipe(columns: Sequence[pd.Series], role: Role, date_format: str = "") -> list[str]:
    """What `derive` needs to treat any rows alike: a date format, separators, or words."""
    if role == "date":
        return [dates.fit_format(columns, date_format)]
    texts = values.sample(_texts(columns[0])[1].sort_values())
    if role == "parts":
        if not (mark := separator(texts)):
            raise InputError(
                f"{values.where(columns[0])} does not split evenly at / _ - | : or a space. "
                "Take it out of columns.parts."
            )
        return [mark] * (int(texts.str.split(mark, regex=False).str.len().median()) - 1)
    with suppress(ValueError):  # no word occurs twice
        words = _vectoriser(min_df=2, max_features=MAX_WORDS).fit(texts)
        return list(words.get_feature_names_out())
    return []


def derive(column: pd.Series, role: Role, recipe: list[str]) -> pd.DataFrame:
    """The plain columns that stand for this one, named `column.what`."""
    if role == "date":
        when = dates.parse(column, recipe[0])
        made = {what: getattr(when.dt, what) for what in ("month", "day", "hour")}
        frame = pd.DataFrame(made | {"weekday": when.dt.day_of_week, "days": dates.days(when)})
    else:
        index, texts = _texts(column)
        if role == "parts":
            pieces = texts.str.split(recipe[0], n=len(recipe), regex=False)
            made = {str(i + 1): pieces.str.get(i) for i in range(len(recipe) + 1)}
        else:
            made = {"length": texts.str.len(), "words": texts.str.split().str.len()}
            if recipe:
                found = _vectoriser(vocabulary=recipe).transform(texts).toarray()
                made |= dict(zip([f"has_{word}" for word in recipe], found.T, strict=True))
        frame = pd.DataFrame(made).reindex(index).reset_index(drop=True)
    frame = frame.add_prefix(f"{column.name}.")
    frame.attrs = {"source": column.attrs.get("source")}
    return frame


def separator(texts: pd.Series) -> str:
    """The mark that cuts nearly every text into the same few pieces, as in B/12/P; or nothing."""
    for mark in "/_-|: ":
        pieces = texts.str.split(mark, regex=False).str.len()
        if 2 <= pieces.median() <= 5 and (pieces == pieces.median()).mean() >= 0.98:
            return mark
    return ""


def _texts(column: pd.Series) -> tuple[np.ndarray, pd.Series]:
    index, texts = values.levels(column)
    return index, pd.Series(texts, dtype=object)


def _vectoriser(**settings: Any) -> Any:
    from sklearn.feature_extraction.text import CountVectorizer  # slow to import, seldom needed

    return CountVectorizer(token_pattern=WORD, binary=True, dtype=np.int32, **settings)
