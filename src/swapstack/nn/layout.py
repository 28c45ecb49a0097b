"""How a table's columns sit in one float32 tensor of cells."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Layout:
    """The columns of `cells`, `(rows, columns)`: first the numeric ones, then the categorical.

    A numeric cell holds a scaled value, and a categorical one its level's number, commonest
    first. NaN is a missing cell in both, so a swap moves a value and its absence together.
    """

    names: list[str]
    has_missing: list[bool]  # by column
    binary: list[bool]  # by numeric column: it holds only 0 and 1
    continuous: list[bool]  # by numeric column: it is neither binary nor a sparse count
    ordinal: list[bool]  # by numeric column: its values are levels too
    edges: list[list[float]]  # by numeric column: the borders between its levels or bins, if any
    levels: list[int]  # by categorical column: how many, the last being all the rare ones

    @property
    def numeric(self) -> int:
        return len(self.binary)
