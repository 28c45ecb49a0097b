import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from swapstack import SwapNoise


def numbered(rows, columns):
    """Cells that say where they came from: row * columns + column."""
    torch.manual_seed(0)
    return torch.arange(rows * columns).view(rows, columns)


@given(st.integers(2, 40), st.integers(1, 8), st.floats(0, 1))
def test_a_cell_only_takes_values_of_its_own_column(rows, columns, rate):
    cells = numbered(rows, columns)
    noisy = SwapNoise(rate)(cells)
    assert torch.equal(noisy % columns, cells % columns)
    assert torch.equal(cells, numbered(rows, columns))


@given(st.integers(2, 40), st.integers(1, 8))
def test_the_donor_is_always_another_row(rows, columns):
    cells = numbered(rows, columns)
    assert (SwapNoise(1.0)(cells) != cells).all()


def test_the_measured_rate_is_each_columns_own():
    cells, rates = numbered(50_000, 4), [0.0, 0.07, 0.15, 0.6]
    swapped = (SwapNoise(rates)(cells) != cells).float().mean(0)
    assert swapped.tolist() == pytest.approx(rates, abs=0.007)


def test_a_columns_distribution_is_unchanged():
    torch.manual_seed(0)
    levels = torch.multinomial(torch.tensor([0.7, 0.2, 0.09, 0.01]), 100_000, True).sort().values
    noisy = SwapNoise(0.5)(levels[:, None])[:, 0]
    assert (noisy.bincount() / 1e5).tolist() == pytest.approx(
        (levels.bincount() / 1e5).tolist(), abs=0.004
    )


def test_donors_are_fresh_for_each_cell_and_each_batch():
    cells, noise = numbered(1000, 2), SwapNoise(1.0)
    first, second = noise(cells) // 2, noise(cells) // 2
    assert (first[:, 0] == first[:, 1]).sum() < 10
    assert (first == second).sum() < 10


def test_further_axes_move_together():
    cells = numbered(100, 3)
    noisy = SwapNoise(0.5)(torch.stack([cells, -cells], dim=2))
    assert torch.equal(noisy[..., 0], -noisy[..., 1])
    assert not torch.equal(noisy[..., 0], cells)


def test_evaluation_and_a_single_row_change_nothing():
    cells = numbered(10, 3)
    assert torch.equal(SwapNoise(1.0).eval()(cells), cells)
    assert torch.equal(SwapNoise(1.0)(cells[:1]), cells[:1])


@pytest.mark.parametrize("rate", [-0.1, 1.1, float("nan"), [[0.1]], [0.1, 0.2]])
def test_bad_rates_are_refused(rate):
    with pytest.raises(ValueError, match="swap"):
        SwapNoise(rate)(numbered(5, 3))
