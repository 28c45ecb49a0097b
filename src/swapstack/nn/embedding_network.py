"""The embedding network: an embedding for each column with levels, joined with the numbers."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from swapstack.nn.inputs import ADDED_SCALE, Layout, Wide, aligned, aligned_width
from swapstack.nn.members import Head, Linear, mlp

FREQUENCIES = (2.0, 4.0)
WAVE_COLUMNS = 24  # in a wider table, waves would be too low to earn their time
DEEP_GAIN = 3  # the L2 penalty shrinks each layer, so the deeper path is scaled back up


def embedding_width(levels: int) -> int:
    """
    >>> [embedding_width(levels) for levels in (2, 10, 100, 10_000)]
    [2, 4, 8, 16]
    """
    return min(round(1.6 * levels**0.35), 16)


class Embeddings(nn.Module):
    """All columns' embeddings side by side, `(members, rows, width)`.

    Categorical and ordinal columns have one each. Level 0 is the missing cell.
    The tables lie end to end in one parameter, so that a batch is one lookup.
    """

    edges: Tensor  # (numeric columns, most edges)
    column: Tensor  # for each output, the column that it embeds
    start: Tensor  # where its number for level 0 lies
    stride: Tensor  # and how far apart its levels lie

    def __init__(self, layout: Layout, members: int) -> None:
        super().__init__()
        self.numeric = layout.numeric
        self.places: dict[str, tuple[int, int, int]] = {}  # start, levels and width, by column
        outputs, size = [], 0
        pairs = zip(layout.edges, layout.ordinal, strict=True)
        counts = [ordinal * (len(edges) + 1) for edges, ordinal in pairs] + layout.levels
        for column, (name, count) in enumerate(zip(layout.names, counts, strict=True)):
            if count:
                width = embedding_width(count)
                self.places[name] = (size, count + 1, width)
                outputs += [(column, size + i, width) for i in range(width)]
                size += (count + 1) * width
        self.width = len(outputs)
        # From a smaller start, the penalty erases them before they find any interaction.
        self.weight = nn.Parameter(0.3 * torch.randn(members, size))

        most = max(map(len, layout.edges), default=0)
        edges = torch.tensor([row + [torch.inf] * (most - len(row)) for row in layout.edges])
        self.register_buffer("edges", edges.view(self.numeric, most), persistent=False)
        lookup = torch.tensor(outputs, dtype=torch.int64).view(-1, 3).T.contiguous()
        for name, numbers in zip(("column", "start", "stride"), lookup, strict=True):
            self.register_buffer(name, numbers, persistent=False)

    def __getitem__(self, name: str) -> Tensor:
        """A column's embeddings, `(members, levels, width)`."""
        start, levels, width = self.places[name]
        return self.weight[:, start : start + levels * width].unflatten(1, (levels, width))

    def locate(self, cells: Tensor) -> Tensor:
        """Where each output lies in `weight`, `(rows, width)`."""
        values = cells[:, : self.numeric].T.contiguous()
        bins = torch.searchsorted(self.edges, values) + 0 * values  # NaN stays NaN
        level = (torch.cat([bins.T, cells[:, self.numeric :]], dim=1) + 1).nan_to_num().long()
        return level.gather(1, self.column.expand(len(cells), -1)) * self.stride + self.start

    def forward(self, place: Tensor) -> Tensor:
        found = self.weight.gather(1, place.reshape(1, -1).expand(len(self.weight), -1))
        return found.unflatten(1, place.shape)


class EmbeddingNetwork(nn.Module):
    """Cells, followed by so many columns `added` by stages, to scores `(members, rows, outputs)`.

    numbers -> fc_layers --+
                           +-> merge_layers -> output --+
    levels -> embeddings --+                            +-> score
    all cells -> wide -> shallow -----------------------+
    """

    frequencies: Tensor  # of the sines and cosines of each number, which follow sharp turns
    wave_height: Tensor

    def __init__(
        self,
        layout: Layout,
        added: int,
        outputs: int,
        members: int,
        fc_layers: Sequence[int],
        merge_layers: Sequence[int],
        dropout: float,
    ) -> None:
        super().__init__()
        self.numeric, self.columns = layout.numeric, len(layout.names)
        self.embeddings = Embeddings(layout, members)
        # A table's columns share the waves' height: among many, they would only fit noise.
        height = torch.tensor(layout.continuous).float() / len(layout.names)
        frequencies = torch.tensor(FREQUENCIES if self.columns <= WAVE_COLUMNS else ())
        self.register_buffer("frequencies", frequencies[:, None], persistent=False)
        self.register_buffer("wave_height", height.repeat(2 * len(frequencies)), persistent=False)
        numbers = 2 * layout.numeric + len(self.wave_height) + added
        fc_sizes = [numbers, *(fc_layers if numbers else [])]
        self.fc_layers = mlp(members, fc_sizes, 0)
        merge_sizes = [fc_sizes[-1] + self.embeddings.width, *merge_layers]
        self.merge_layers = mlp(members, merge_sizes, dropout)
        self.output = Linear(members, merge_sizes[-1], outputs, gain=0.1)
        self.wide = Wide(layout)
        self.shallow = Head(aligned_width(self.wide.width + added), outputs, members, [16], dropout)

    def prepare(self, inputs: Tensor) -> tuple[Tensor, ...]:
        cells, added = inputs[:, : self.columns], inputs[:, self.columns :]
        values = cells[:, : self.numeric]
        angles = (self.frequencies * values[:, None]).flatten(1)
        waves = torch.cat([angles.sin(), angles.cos()], dim=1).nan_to_num() * self.wave_height
        numbers = torch.cat([values.nan_to_num(), values.isnan(), waves, added], dim=1)
        wide = aligned(self.wide(cells), ADDED_SCALE * added)
        return numbers, self.embeddings.locate(cells), wide

    def forward(self, numbers: Tensor, place: Tensor, wide: Tensor) -> Tensor:
        embedded = self.embeddings(place)
        joined = torch.cat([self.fc_layers(numbers).expand(len(embedded), -1, -1), embedded], dim=2)
        return self.shallow(wide).add(self.output(self.merge_layers(joined)), alpha=DEEP_GAIN)
