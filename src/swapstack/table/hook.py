"""The user's `add_features(frame)`, which sees all the rows at once and never the target."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np
import pandas as pd

from swapstack import usercode
from swapstack.config.settings import Config, Role
from swapstack.errors import InputError
from swapstack.guess.roles import infer_role, listed_role
from swapstack.progress import say
from swapstack.table import dates, values
from swapstack.table.cells import EXACT
from swapstack.table.read import read

NUMBER, BOOLEAN, TEXT = "number", "boolean", "text"  # any other type is a date's format


def column_types(
    frames: Sequence[pd.DataFrame], names: Sequence[str], config: Config
) -> dict[str, str]:
    """The one type that each of these columns has in all the frames."""
    types = {}
    for name in names:
        columns = [frame[name] for frame in frames if name in frame]
        role = listed_role(name, config.columns)
        written = [column for column in columns if column.dtype.kind != "f"]
        if role == "date" or (not role and dates.looks_like_dates(columns[0])):
            types[name] = dates.fit_format(columns, config.date_format)
        elif name == config.id or any({*values.levels(c)[1]} - {"True", "False"} for c in written):
            types[name] = TEXT
        else:
            types[name] = BOOLEAN if written else NUMBER
    return types


def real_types(frames: Sequence[pd.DataFrame], types: Mapping[str, str]) -> pd.DataFrame:
    """The rows of all the frames, with numbers, booleans, dates and text as pandas holds them."""

    def convert(frame: pd.DataFrame, name: str) -> pd.Series:
        column = frame.get(name, pd.Series(np.nan, frame.index))
        if types[name] in (NUMBER, BOOLEAN):
            dtype = float if types[name] == NUMBER else "boolean"
            return pd.Series(values.numbers(column), dtype=dtype)
        if types[name] != TEXT:
            return dates.parse(column, types[name])
        index, texts = values.spellings(column)
        return pd.Series(np.array([*texts.to_pylist(), np.nan], object)[index], dtype=object)

    columns = {n: pd.concat([convert(f, n) for f in frames], ignore_index=True) for n in types}
    return pd.DataFrame(columns, copy=False)


def apply(
    files: list[pd.DataFrame], rows: pd.DataFrame, config: Config
) -> tuple[list[pd.DataFrame], dict[str, Role]]:
    """The files as `add_features(rows)` leaves them, and the roles of new and changed columns."""
    result, names = add_features(rows, config.features)
    roles: dict[str, Role] = {}
    removed = [name for name in rows if name not in result]
    if config.folds.by in removed:  # the folds still need it
        removed.remove(config.folds.by)
        roles[config.folds.by] = "drop"
    spans = pairwise(np.cumsum([0, *map(len, files)]))
    files = [frame.drop(columns=removed, errors="ignore") for frame in files]
    files = [
        with_columns(frame, result[names][start:end], config.features)
        for frame, (start, end) in zip(files, spans, strict=True)
    ]
    for name in names:
        role, reason = infer_role(files[0][name], computed=True)
        listed = listed_role(name, config.columns)
        if listed and (name not in rows or _still_suits(listed, files[0][name], role)):
            role, reason = listed, "as listed in [columns]"
        roles[name] = role
        change = "changes" if name in rows else "adds"
        say(f"add_features {change} {name!r}: {role}" + (f" ({reason})" if reason else ""))
    for name in removed:
        say(f"add_features removes {name!r}")
    return files, roles


def add_features(rows: pd.DataFrame, file: str) -> tuple[pd.DataFrame, list[str]]:
    """What the user's function returns, and the names of the columns that it added or changed."""
    function = usercode.load(f"{usercode.split(file)[0] or file}:add_features")
    rows = rows.astype({name: _narrowest(column) for name, column in rows.items()})
    with usercode.running(file):
        result = function(rows.copy())
    if not isinstance(result, pd.DataFrame) or not result.index.equals(rows.index):
        raise InputError(
            f"add_features in {file} must return a DataFrame of the same rows, in order."
        )
    result = result.rename(columns=lambda name: " ".join(str(name).split()))
    if not result.columns.is_unique:
        raise InputError(f"add_features in {file} returned two columns of one name.")
    names = [name for name in result if name not in rows or not result[name].equals(rows[name])]
    if any(_shuffled(rows[name], result[name]) for name in names if name in rows):
        raise InputError(f"add_features in {file} must keep the rows in their order.")
    return result, names


def with_columns(frame: pd.DataFrame, made: pd.DataFrame, file: str) -> pd.DataFrame:
    """The frame with the columns `made` for its rows, read like those of any other frame."""
    if made.columns.empty:
        return frame
    new = read(made.reset_index(drop=True), file, decimal=".")
    joined = pd.concat([frame.drop(columns=list(new), errors="ignore"), new], axis=1)
    joined.attrs = frame.attrs | {"roles": frame.attrs["roles"] | new.attrs["roles"]}
    return joined


def _still_suits(listed: Role, changed: pd.Series, inferred: Role) -> bool:
    """Whether the role that `init` gave a column suits what the function has made of it."""
    if listed in ("numeric", "ordinal"):
        return not values.words(changed).any()
    if listed == "text":
        return bool(changed.dtype.kind != "f")
    return listed in ("categorical", "drop", inferred)


def _narrowest(column: pd.Series) -> object:
    """Plain booleans and integers where no cell is missing, as `pd.read_csv` gives."""
    if column.dtype == "boolean" and not column.hasnans:
        return bool
    if column.dtype.kind == "f" and (column.abs() < EXACT).all() and not (column % 1).any():
        return np.int64
    return column.dtype


def _shuffled(before: pd.Series, after: pd.Series) -> bool:
    """Sorting and then resetting the index would pair each row with another's label."""
    if before.dtype != after.dtype or before.nunique() < len(before) / 2:
        return False
    old, new = (pd.util.hash_pandas_object(c, index=False).to_numpy() for c in (before, after))
    return np.array_equal(np.sort(old), np.sort(new)) and not np.array_equal(old, new)
