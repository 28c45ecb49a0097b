import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes

from swapstack import MANNERSLoss
from swapstack.nn.manners import MODES


def plain(mode, loss, observed, weights):
    """The definition, in loops: a weighted mean over groups of observed cells."""
    groups = {}
    for place in np.ndindex(loss.shape):
        if observed[place]:
            key = {"micro": place, "macro": place[:2], "column": (0, place[1])}[mode]
            groups.setdefault(key, []).append(loss[place])
    total = sum(weights[key[1]] for key in groups)
    return sum(weights[key[1]] * np.mean(cells) / total for key, cells in groups.items())


@given(
    st.sampled_from(MODES),
    array_shapes(min_dims=2, max_dims=4, max_side=4),
    st.floats(0, 1),
    st.booleans(),
    st.integers(0, 99),
)
def test_it_equals_the_plain_version(mode, shape, share, weighted, seed):
    random = np.random.default_rng(seed)
    observed = random.random(shape) < share
    loss = np.where(observed, random.random(shape), random.choice([np.nan, np.inf, 7.0], shape))
    weights = random.integers(1, 9, shape[1]) / 16 if weighted else None
    found = MANNERSLoss(mode, weights)(torch.tensor(loss), torch.tensor(observed))
    assert found.item() == pytest.approx(
        plain(mode, loss, observed, weights if weighted else np.ones(shape[1]))
    )


@pytest.mark.parametrize(("mode", "expected"), [("micro", 4.75), ("macro", 4.75), ("column", 6.5)])
@pytest.mark.parametrize("dtype", [torch.bool, torch.int64, torch.float32])
def test_the_worked_example_leaves_its_mask_alone(mode, expected, dtype):
    mask = [[1, 1], [1, 0], [1, 0]]
    observed = torch.tensor(mask, dtype=dtype)
    assert MANNERSLoss(mode)(torch.tensor([[1.0, 10], [3, 99], [5, 99]]), observed) == expected
    assert observed.tolist() == mask


@pytest.mark.parametrize("mode", MODES)
def test_missing_cells_get_no_gradient(mode):
    loss = torch.tensor([[1.0, torch.nan], [3.0, torch.inf]], requires_grad=True)
    MANNERSLoss(mode)(loss, loss.isfinite()).backward()
    assert loss.grad.tolist() == [[0.5, 0], [0.5, 0]]


@pytest.mark.parametrize("mode", MODES)
def test_nothing_observed_gives_zero(mode):
    loss = torch.ones(2, 3, 4, requires_grad=True)
    value = MANNERSLoss(mode)(loss, torch.zeros(2, 3, 4))
    value.backward()
    assert value == 0
    assert not loss.grad.any()


def test_half_precision_does_not_overflow():
    assert MANNERSLoss("column")(torch.full((70_000, 1), 2.0).half(), torch.ones(70_000, 1)) == 2


@pytest.mark.parametrize(
    ("arguments", "shapes"),
    [
        (["mean"], [(2, 2)] * 2),
        ([], [(2, 2), (2, 1)]),
        ([], [(2,)] * 2),
        (["micro", [1]], [(2, 2)] * 2),
    ],
)
def test_bad_arguments_are_refused(arguments, shapes):
    with pytest.raises(ValueError):
        MANNERSLoss(*arguments)(*map(torch.ones, shapes))
