from math import exp, log, nan

import pytest
import torch

from swapstack.nn.autoencoder import Autoencoder, Encoder
from swapstack.nn.inputs import Layout, OneHot, aligned

LAYOUT = Layout(
    ["size", "flag", "colour"],
    [True, False, True],
    [False, True],
    [True, False],
    [False, False],
    [[], []],
    [3],
)
CELLS = torch.tensor([[2.0, 1, 0], [nan, 0, 2], [-1, 0, nan]])


def test_cells_spread_into_values_levels_and_flags():
    assert OneHot(LAYOUT, 128)(CELLS).tolist() == [
        [2, 1, 1, 0, 0, 0, 0],
        [0, 0, 0, 0, 1, 1, 0],
        [-1, 0, 0, 0, 0, 0, 1],
    ]


def test_levels_past_the_limit_share_an_output():
    assert OneHot(LAYOUT, 2)(CELLS)[:, 2:4].tolist() == [[1, 0], [0, 1], [0, 0]]


def test_a_swapped_row_keeps_one_level_or_its_flag():
    model = Autoencoder(Encoder(LAYOUT, [4]), LAYOUT, [0.5] * 3, "manners", 1)
    spread, clean, changed, _ = model.prepare(CELLS.repeat(100, 1))
    assert torch.equal(changed.any(1), (spread != clean).any(1))
    assert (spread[:, [2, 3, 4, 6]].sum(1) == 1).all()
    assert torch.equal(spread[:, 0] == 0, spread[:, 5] == 1)


HIT, MISS = log(1 + exp(-1)), log(1 + exp(1))  # BCE of a logit of 1, for targets 1 and 0


@pytest.mark.parametrize(
    ("loss", "expected"),
    [
        ("mse", (1 + 1 + 4 + 13) / 9),
        ("mse_bce", (1 + 1 + 4 + 5 * HIT + 13 * MISS) / 9),
        (
            "manners",
            ((1 + 4) / 2 + (HIT + 2 * MISS) / 3 + HIT + 2 * MISS) / 3 + (2 * HIT + 4 * MISS) / 9,
        ),
    ],
)
def test_each_loss_when_every_output_is_one(loss, expected):
    model = Autoencoder(Encoder(LAYOUT, [4]), LAYOUT, [0] * 3, loss, detection=0.5)
    torch.nn.init.zeros_(model.output.weight)
    torch.nn.init.ones_(model.output.bias)
    value = model.loss(*model.prepare(CELLS))
    value.backward()
    assert value.item() == pytest.approx(expected + 0.5 * MISS)  # it takes every cell for swapped
    assert all(weight.grad.isfinite().all() for weight in model.parameters())


def test_a_deep_stack_gives_every_activation_and_a_bottleneck_its_linear_middle():
    torch.manual_seed(0)
    encoders = [Encoder(LAYOUT, [16, 8, 16], shape) for shape in ("deep_stack", "bottleneck")]
    deep, narrow = (encoder.features(CELLS) for encoder in encoders)
    assert (deep.shape, narrow.shape) == ((3, 40), (3, 8))
    assert deep.min() == 0 > narrow.min()


def test_the_first_layer_is_one_product_of_cells_and_waves():
    encoder = Encoder(LAYOUT, [8]).eval()
    one_hot = encoder.one_hot(CELLS)
    joined = torch.cat([aligned(one_hot), aligned(encoder.periodic(one_hot[:, :1]))], dim=1)
    torch.testing.assert_close(encoder(one_hot)[0], encoder.norms[0](encoder.first(joined)))
