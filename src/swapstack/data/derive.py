"""Turn dates, compound codes and free text into plain columns."""

import warnings
from contextlib import suppress

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format
from sklearn.feature_extraction.text import CountVectorizer

from swapstack.config.settings import Role
from swapstack.data import values
from swapstack.errors import InputError

MAX_WORDS = 50
DATE = (
    r"(?:\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d"
    r"|\d\d?[- ][A-Za-z]{3,9}[- ]\d{4}|[A-Za-z]{3,9} \d\d?, \d{4})(?:[T ]\d\d?:\d\d.*)?"
)


def fit_recipe(column: pd.Series, role: Role, date_format: str = "") -> list[str]:
    """What `derive` needs to treat any rows alike: a format, a separator per part, or words."""
    texts = _texts(column)[1]
    if role == "date":
        return [_date_format(column, date_format)]
    if role == "parts":
        if not (mark := separator(texts)):
            raise InputError(
                f"{values.where(column)} does not split evenly at / _ - | : or a space. "
                "Take it out of columns.parts."
            )
        return [mark] * (int(texts.str.split(mark, regex=False).str.len().median()) - 1)
    with suppress(ValueError):  # no word stands twice
        words = CountVectorizer(min_df=2, binary=True, max_features=MAX_WORDS).fit(texts)
        return list(words.get_feature_names_out())
    return []


def derive(column: pd.Series, role: Role, recipe: list[str]) -> pd.DataFrame:
    """The plain columns that stand for this one, named `column.what`."""
    index, texts = _texts(column)
    if role == "date":
        when = _dates(texts, recipe[0], column)
        made = {what: getattr(when.dt, what) for what in ("month", "day", "hour")}
        made["weekday"] = when.dt.day_of_week
        made["days"] = (when - pd.Timestamp("2020-01-01", tz="UTC")) / pd.Timedelta(days=1)
    elif role == "parts":
        parts = texts.str.split(recipe[0], n=len(recipe), regex=False)
        made = {str(i + 1): parts.str.get(i) for i in range(len(recipe) + 1)}
    else:
        made = {"length": texts.str.len(), "words": texts.str.split().str.len()}
        if recipe:
            found = CountVectorizer(vocabulary=recipe, binary=True, dtype=np.int8).transform(texts)
            made |= dict(zip([f"has_{word}" for word in recipe], found.toarray().T, strict=True))
    frame = pd.DataFrame(made).reindex(index).reset_index(drop=True).add_prefix(f"{column.name}.")
    frame.attrs = column.attrs
    return frame


def moments(column: pd.Series, date_format: str = "") -> np.ndarray:
    """Numbers that put a column of dates or numbers in order of time."""
    numbers, words = values.numbers_and_words(column)
    if not words.any():
        return numbers
    days = derive(column, "date", fit_recipe(column, "date", date_format))[f"{column.name}.days"]
    return days.to_numpy(np.float64)


def looks_like_dates(texts: pd.Series) -> bool:
    return bool(texts.str.fullmatch(DATE).mean() >= 0.8)


def separator(texts: pd.Series) -> str:
    """The mark that cuts nearly every text into the same few parts, as in B/12/P; or nothing."""
    for mark in "/_-|: ":
        parts = texts.str.split(mark, regex=False).str.len()
        if 2 <= parts.median() <= 5 and (parts == parts.median()).mean() >= 0.98:
            return mark
    return ""


def _texts(column: pd.Series) -> tuple[np.ndarray, pd.Series]:
    index, texts = values.levels(column)
    return index, pd.Series(texts, dtype=object)


def _date_format(column: pd.Series, given: str) -> str:
    texts = _texts(column)[1]
    if texts.empty or texts.str.match(r"\d{4}[-/.]\d").mean() >= 0.8:
        return "ISO8601"
    if given:
        return given
    with warnings.catch_warnings(action="ignore"):  # pandas warns when one order is impossible
        guesses = {guess_datetime_format(t, first) for t in texts[:20] for first in (False, True)}
    guesses |= {"%m/%d/%y", "%d/%m/%y"}
    read = {
        form: pd.to_datetime(texts, format=form, errors="coerce", utc=True).count()
        for form in sorted(guess for guess in guesses if guess and not guess.startswith("%Y%d"))
    }
    best = [form for form in read if read[form] == max(read.values())]
    if len(best) > 1 and texts.str.match(r"\d\d?[-/.]\d").any():
        raise InputError(
            f"{values.where(column)}: is {texts[0]!r} day first or month first? "
            f"Set date_format to one of {best}."
        )
    return best[0]


def _dates(texts: pd.Series, form: str, column: pd.Series) -> pd.Series:
    when = pd.to_datetime(texts, format=form, errors="coerce", utc=True)
    if len(unread := texts[when.isna() & ~texts.str.lower().isin(values.NO_NUMBER)]):
        raise InputError(
            f"{values.where(column)} holds dates like {form}, but also {unread.iloc[0]!r}. "
            "Correct it, add it to the setting `missing`, or set `date_format`."
        )
    return when
