"""Read a competition, and settle on the way what its settings leave open: roles and folds."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from swapstack.config.settings import Config, Role
from swapstack.guess.findings import Findings
from swapstack.guess.roles import assign_roles, by_role, check_listed, made_role
from swapstack.guess.series import find_history
from swapstack.guess.split import choose_folds
from swapstack.progress import say
from swapstack.table.dataset import Dataset, Rows, load_dataset, make_table, read_rows
from swapstack.table.hook import Features
from swapstack.table.schema import Listed, listed_role
from swapstack.table.sources import reading


def read_competition(config: Config, frames: Mapping[str, Any] = {}) -> tuple[Config, Dataset]:
    """The settings with nothing left open, and the rows as they say."""
    found = Findings({})
    with reading("the tables"):
        if not config.id:
            from swapstack.guess.joined_ids import with_joined_id

            config = with_joined_id(config, frames, found)
        config, dataset = complete(config, read_rows(config, frames), found)
    found.tell()
    return config, dataset


def complete(
    config: Config, rows: Rows, found: Findings, training: bool = True
) -> tuple[Config, Dataset]:
    """Each guess is noted in `found`, with its reason."""
    y = rows.y[: len(rows.train), 0]
    with reading(rows.sheets[0].source):
        check_listed([*rows.header, *rows.train], config.columns)
        touched = [*rows.features.made, *rows.features.removed] if rows.features else []
        own = rows.train.drop(columns=touched, errors="ignore")
        assigned = assign_roles(own, rows.test, config.columns, config.id, y)
        made = _made_roles(rows.features, rows.train, config.columns) if rows.features else {}
    roles = {name: role for name, (role, _) in assigned.items()}
    found.column_notes = {name: reason for name, (_, reason) in assigned.items() if reason}
    table = make_table(rows, roles | made, config.date_format)

    # Joined and made columns may be unique to each row, and would hide groups and copies.
    original = {name: role for name, role in (roles | made).items() if name in rows.header}
    folds, useless = choose_folds(rows, table, original, config, found)
    unlisted = useless in roles and not listed_role(useless, config.columns)
    if unlisted and len(table.schema.roles) > 1:
        roles[useless] = "drop"
        found.column_notes[useless] = "it makes the folds"
        table = make_table(rows, roles | made, config.date_format)

    # What the user listed stays: patterns, and joined and made columns.
    roles = {name: role for name, role in roles.items() if name in rows.header}
    columns = by_role(roles)
    for role, names in config.columns.items():
        columns[role] = columns.get(role, []) + [name for name in names if name not in roles]
    found.settings |= {f"columns.{role}": names for role, names in columns.items() if names}
    config = config.model_copy(update={"columns": columns, "folds": folds})
    dataset = load_dataset(config, rows, table, training)

    history = find_history(dataset, folds)
    if history:
        found.note("history", history, 'the past of each series; set time to "" for none')
        config = config.model_copy(update={"history": history | config.tables.get("history", {})})
    return config, dataset


def _made_roles(features: Features, train: pd.DataFrame, listed: Listed) -> dict[str, Role]:
    """The roles of the columns that `add_features` added or changed."""
    roles = {}
    for name in train.columns.intersection(list(features.made)):  # but for a weight
        changed = name in features.types
        roles[name], reason = made_role(train[name], listed, changed)
        line = f"add_features {'changes' if changed else 'adds'} {name!r}: {roles[name]}"
        say(f"{line} ({reason})" if reason else line)
    for name in features.removed:
        say(f"add_features removes {name!r}")
    return roles
