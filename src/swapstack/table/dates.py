"""Dates, in any common spelling, as the local time that they show."""

import re
from collections.abc import Sequence
from itertools import product

import numpy as np
import pandas as pd

from swapstack.errors import InputError
from swapstack.table import values
from swapstack.table.sources import TableError

YEAR = r"(?:19|20)\d\d"
MONTH = "(?i:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|"
MONTH += "sep(?:tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
DAY = (
    r"(?:\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}"  # 2024-01-31, 31.01.2024
    r"|\d{4}[年년] ?\d\d?[月월] ?\d\d?[日일]"
    r"|\d\d?/\d\d?/\d\d|[0-3]\d[-.][0-3]\d[-.]\d\d"  # 1/31/24, 31.01.24
    rf"|{YEAR}(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])(?:T\d{{6}}Z?)?"  # 20240131
    rf"|(?:\d\d?[- /]?)?{MONTH}[- /]?(?:\d\d?,? )?\d\d(?:\d\d)?)"  # 31-Jan-24, January 2024
)
WEEKDAY = r"^(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]*,? "
CLOCK = r"[T ,]+(\d\d?:\d\d[\d:.,]*(?: ?[AaPp][Mm])?)"
ZONE = r"(:\d\d(?:\.\d+)?(?: ?[AP]M)?) ?(?:Z|[A-Z]{3,4})? ?(?:[+-]\d\d(?::?\d\d)?)?( \d{4}|)$"
PERIOD = (
    rf"(?i)^(?:({YEAR})[-/ _]?[-wqm](\d\d?)"  # 2024-W07, 2024Q1, 2024-03
    rf"|[wqm]?(\d\d?)[-/ _]({YEAR})"  # Q1 2024, 03/2024
    r"|(?:day|week|wk|month|quarter|year|fy)[-_ ]?(\d+))$"  # Week 7
)
PERIOD_WEIGHTS = [100, 1, 1, 100, 1]  # for each number in PERIOD: a year outweighs its weeks
ISO = "ISO8601"
LAYOUTS = ["%b-%Y", "%d-%m-%Y", "%m-%d-%Y", "%d-%b-%Y", "%b-%d-%Y", "%b-%d,-%Y", "%y-%m-%d"]
LAYOUTS += ["%Y年%m月%d日", "%Y년-%m월-%d일"]
FORMATS = dict.fromkeys(
    layout.replace("-", mark).replace("Y", year).replace("b", month)
    for layout, mark, year, month in product(LAYOUTS, [*"-/. ", ""], "Yy", "bB")
)


def looks_like_dates(column: pd.Series) -> bool:
    if column.dtype.kind == "f" and not 19000101 <= column.max() <= 20991231:
        return False
    fits = _day(_without_zone(_some_texts(column))).str.fullmatch(DAY)
    return bool(len(fits) and fits.mean() >= (1 if column.dtype.kind == "f" else 0.8))


def is_period(column: pd.Series) -> bool:
    if column.dtype.kind == "f":
        return False
    return all(re.match(PERIOD, text) for text in _some_texts(column).tolist() or [""])


def fit_format(columns: Sequence[pd.Series], date_format: str = "") -> str:
    """The one format of a column in all its files. It is `date_format` wherever that fits."""
    texts = pd.concat([_texts(column)[1] for column in columns], ignore_index=True)
    if date_format and _parse(values.sample(texts, 500), date_format).notna().any():
        return date_format
    written = _day(_without_zone(texts[~texts.str.match(r"\d{4}[-/.]?\d")])).drop_duplicates()
    written = written[written.str.fullmatch(DAY)].sort_values()
    if written.empty or date_format:
        return ISO if written.empty else date_format

    few = values.sample(written, 20)
    read = {form: _read(written, form) for form in FORMATS if _read(few, form).count()}
    most = max((when.count() for when in read.values()), default=0)
    years = {form: when.dt.year.nunique() for form, when in read.items() if when.count() == most}
    # 24/01/15 may be year first. That reading is offered only if it gives fewer distinct years.
    usual = min((years[form] for form in years if not form.startswith("%y")), default=np.inf)
    best = [form for form in years if not form.startswith("%y") or years[form] < usual]
    if len(best) > 1 and re.match(r"\d\d?[-/.]\d", written.iloc[0]):
        raise TableError(
            f"{values.where(columns[0])}: is {written.iloc[0]!r} day first or month first? "
            f"Set date_format to one of {best}."
        )
    return best[0] if best else ISO


def parse(column: pd.Series, form: str) -> pd.Series:
    """The column as datetime64. A text that is no date of this format is an error."""
    index, texts = _texts(column)
    when = _parse(texts, form)
    if not form.startswith("%Y"):  # another column's date_format does not bar 2024-01-31
        when = when.fillna(_parse(texts[when.isna() & texts.str.match(r"\d{4}-")], ISO))
    blank = texts.str.lower().isin(values.NO_NUMBER) | texts.str.startswith("0000-00-00")
    unread = texts[when.isna() & ~blank]
    if len(unread):
        raise TableError(
            f"{values.where(column)} holds dates like {form}, but also {unread.iloc[0]!r}. "
            "Correct it, add it to the setting `missing`, or set `date_format`."
        )
    return when.reindex(index).reset_index(drop=True)


def days(when: pd.Series) -> np.ndarray:
    return ((when - pd.Timestamp("2020-01-01")) / pd.Timedelta(days=1)).to_numpy(np.float64)


def clock(columns: Sequence[pd.Series], date_format: str = "") -> np.ndarray:
    """The times of several files' rows, joined. Dates count days, and 2024-W07 counts weeks."""
    column = pd.concat(columns, ignore_index=True)
    if column.dtype.kind == "M":
        return days(column)
    usual = values.sample(columns[0].dropna(), 500)  # the training rows say what kind of time it is
    if is_period(usual):
        index, texts = _texts(column)
        parts = texts.str.extract(PERIOD).astype(float) * PERIOD_WEIGHTS
        return _in_periods(np.append(parts.sum(axis=1, min_count=1), np.nan)[index])
    if looks_like_dates(usual) or values.words(usual).mean() > 0.5:
        return days(parse(column, fit_format([column], date_format)))
    return _in_periods(values.numbers(column))


def _in_periods(time: np.ndarray) -> np.ndarray:
    """Count quarters, months or weeks such as 202412 and 202501 evenly. Other numbers stay."""
    known = time[np.isfinite(time)]
    if not len(known) or not 190_000 < known.min() <= known.max() < 210_000:
        return time
    lengths = [length for length in (4, 12, 52, 53) if (known % 100 <= length).all()]
    return time // 100 * lengths[0] + time % 100 if lengths else time


def _parse(texts: pd.Series, form: str) -> pd.Series:
    """Read each whole text by the format, or else its day by the format and its clock freely."""
    texts, form = _without_zone(texts), re.sub(r" ?(%[zZ]|Z$|UTC$)", "", form)
    when = _read(texts, form)
    rest = texts[when.isna()]
    if len(rest):
        day = _read(_day(rest), re.sub("[T ,]+%[HI].*", "", form)).dropna()
        index, clocks = pd.factorize(rest[day.index].str.extract(CLOCK)[0].fillna("0:00"))
        since = _read("2000-01-01 " + pd.Series(clocks), "mixed") - pd.Timestamp("2000-01-01")
        when = when.fillna(day + since.to_numpy()[index])
    return when


def _read(texts: pd.Series, form: str) -> pd.Series:
    try:
        when = pd.to_datetime(texts, format=form, errors="coerce", utc=True)
    except (ValueError, re.error) as error:
        raise InputError(f"date_format = {form!r} is no format: {error}.") from None
    return when.dt.tz_localize(None).dt.as_unit("us")


def _without_zone(texts: pd.Series) -> pd.Series:
    return texts.str.replace(ZONE, r"\1\2", regex=True)


def _day(texts: pd.Series) -> pd.Series:
    return texts.str.replace(f"{WEEKDAY}|{CLOCK}", "", regex=True)


def _texts(column: pd.Series) -> tuple[np.ndarray, pd.Series]:
    index, texts = values.spellings(column)
    return index, pd.Series(texts, dtype="string[pyarrow]")


def _some_texts(column: pd.Series) -> pd.Series:
    return _texts(values.sample(column.dropna(), 500))[1]
