from dataclasses import replace

import numpy as np
import pytest
import torch

from swapstack.study import steps
from swapstack.study.coding import Coding, Variable
from swapstack.study.downstream import Downstream
from swapstack.study.holdout import Split
from swapstack.study.masked import MaskedAutoencoder, mask_loss
from swapstack.study.model import Fit
from swapstack.study.settings import MASKS, Settings

CPU = torch.device("cpu")
SMALL = Settings(epochs=20, width=8, latent=16)
VARIABLES = [
    Variable("ordinal", [-1.0, 0.0, 2.0], 0, 0.5),
    Variable("continuous", [], 0, 0.1),
    Variable("categorical", [0.0, 1.0, 2.0], 0, 1),
    Variable("ordinal", [0.0, 1.0], 0, 0.5),
]
CELLS = torch.tensor([[-1, 0.25, 2, 1], [2, -3, 0, 0], [0, 1, 1, 1]])[..., None]


def sure(coding, cells):
    values, flags = coding.split(coding(cells))
    return torch.cat([values, 60 * flags - 30], dim=1)


@pytest.mark.parametrize("draw", [False, True])
def test_every_kind_of_variable_survives_its_coding(draw):
    coding = Coding(VARIABLES)
    assert torch.equal(coding.cells(sure(coding, CELLS), draw), CELLS)
    assert coding.errors(sure(coding, CELLS), CELLS).max() < 1e-6


def test_an_ordinal_miss_costs_by_its_distance():
    coding = Coding(VARIABLES)
    errors = coding.errors(sure(coding, CELLS), CELLS[:1].expand(3, -1, -1))[:, 0, 0]
    assert errors.tolist() == pytest.approx([0, 90, 30], abs=1e-4)


def test_the_mask_loss_weighs_both_classes_alike():
    observed = torch.tensor([1.0] + [0.0] * 9).view(10, 1, 1)
    always, never = (
        mask_loss(torch.full((10, 1, 1), x), observed, torch.tensor([[0.1]])) for x in (9.0, -9.0)
    )
    assert always.item() == pytest.approx(never.item(), rel=1e-4)


@pytest.mark.parametrize("length", [1, 11])
@pytest.mark.parametrize("variational", [False, True])
@pytest.mark.parametrize("mask", MASKS)
def test_the_mask_reaches_what_its_mode_says(mask, variational, length):
    options = {"width": 8, "latent": 16, "hide_rate": 0.3, "swap_rate": 0.2}
    model = MaskedAutoencoder(
        VARIABLES, length, "macro", mask=mask, variational=variational, **options
    )
    cells = CELLS.expand(-1, -1, length)
    full, holed = torch.ones_like(cells), torch.ones_like(cells)
    holed[:, 1] = 0
    latent = model.encode(cells, full)[0]
    assert torch.equal(model.encode(cells, holed)[0], latent) == (mask == "none")
    same = torch.equal(model.decode(latent, full)[0], model.decode(latent, holed)[0])
    assert same == (mask != "condition")
    model.loss(cells, holed).backward()
    assert all(weight.grad.isfinite().all() for weight in model.parameters())


def test_manners_keeps_a_sparse_variable_that_vanilla_loses(samples):
    split = Split(samples, 0, seed=0)
    fits = {name: Fit(split, name, SMALL, CPU) for name in ("column", "vanilla")}
    error = {name: steps.reconstruction(fit)["error"][1] for name, fit in fits.items()}
    assert error["column"] < 0.7 * error["vanilla"]
    scores = Downstream(split)(fits["column"].latent())
    assert min(scores["died"][head] for head in ("linear", "kernel", "trees", "blend")) > 0.85
    assert scores["days"]["linear"] > 0.85


def test_drawn_samples_are_missing_as_often_as_real_ones(samples):
    fit = Fit(Split(samples, 0, seed=0), "column", replace(SMALL, variational=True), CPU)
    assert steps.synthetic(fit)["missing_rate_gap"].max() < 0.1
    assert abs(steps.correlations(fit)["difference"][0, 2]) < 0.5


def test_test_samples_teach_the_model_and_the_heads_nothing(samples):
    split, quick = Split(samples, 0, seed=0), replace(SMALL, epochs=1)
    cells, died = samples.cells.copy(), samples.outcomes["died"]
    cells[split.test] = 1
    other = Split(replace(samples, cells=cells), 0, seed=0)
    latent, again = (Fit(each, "column", quick, CPU).latent() for each in (split, other))
    np.testing.assert_allclose(latent[split.train], again[split.train], atol=1e-6)

    # Unchanged predictions for flipped test labels score one minus the AUC.
    y = died.y.copy()
    y[split.test] = 1 - y[split.test]
    flipped = Split(replace(samples, outcomes={"died": replace(died, y=y)}), 0, seed=0)
    scores, mirrored = (Downstream(each)(latent)["died"] for each in (split, flipped))
    for head in ("linear", "kernel", "trees", "trees_with_latent", "blend"):
        assert scores[head] + mirrored[head] == pytest.approx(1)
