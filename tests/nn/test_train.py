from copy import deepcopy

import pytest
import torch
from torch import nn

from swapstack.errors import RunError
from swapstack.nn import train
from swapstack.nn.members import Linear, ReluDropout
from swapstack.nn.train import Schedule, Trainer


def trainer(rows=50, batch_size=16, scale=1.0, seen=None, half="never"):
    torch.manual_seed(0)
    x, model = torch.randn(rows, 3), nn.Sequential(nn.Dropout(0.2), nn.Linear(3, 1))

    def loss(batch):
        if seen is not None:
            seen.append(batch.tolist())
        return (model(x[batch])[:, 0] - scale * x[batch, 0]).square().mean()

    return Trainer(model, loss, torch.arange(rows), Schedule(6, batch_size, 0.05, half=half))


@pytest.mark.parametrize(("rows", "sizes"), [(33, [11, 11, 11]), (5, [5]), (1, [1])])
def test_an_epoch_shows_each_row_once_in_even_batches(rows, sizes):
    seen = []
    trainer(rows, seen=seen).epoch(0)
    assert list(map(len, seen)) == sizes
    assert sorted(row for batch in seen for row in batch) == list(range(rows))


def test_a_resumed_run_ends_where_an_unbroken_one_does(monkeypatch):
    class Kept:
        def __init__(self, start=None):
            self.start, self.states = start, []

        def load(self):
            return self.start

        def offer(self, state):
            self.states.append(deepcopy(state()))

    whole, resumed, first = trainer(), trainer(), Kept()
    monkeypatch.setattr(train, "next_checkpoint", lambda: first)
    history = whole.fit("test")
    second = Kept(first.states[2])
    monkeypatch.setattr(train, "next_checkpoint", lambda: second)
    assert resumed.fit("test") == history
    assert len(second.states) == 3
    assert torch.equal(whole.model[1].weight, resumed.model[1].weight)
    assert history[-1] < history[0] / 2


def test_training_leaves_the_callers_generator_alone():
    training = trainer()
    before = torch.get_rng_state()
    training.fit("test")
    assert torch.equal(torch.get_rng_state(), before)


def test_a_nan_loss_stops_with_the_cure():
    with pytest.raises(RunError, match=r"nan in epoch 1.*learning_rate"):
        trainer(scale=torch.nan).fit("test")


def test_dropout_drops_its_share_and_keeps_the_mean():
    torch.manual_seed(0)
    dropped = ReluDropout(0.25)(torch.ones(20_001, 8))
    assert (dropped == 0).float().mean(0).tolist() == pytest.approx([0.25] * 8, abs=0.01)
    assert dropped.max().item() == pytest.approx(4 / 3)


def test_members_give_what_separate_layers_would():
    layer, x = Linear(3, 4, 2), torch.randn(5, 4)
    nn.init.normal_(layer.bias)
    apart = torch.stack([x @ layer.weight[m].T + layer.bias[m] for m in range(3)])
    torch.testing.assert_close(layer(x), apart)
    torch.testing.assert_close(layer(x.expand(3, 5, 4)), apart)


def test_one_overflow_in_float16_is_skipped_and_the_scale_is_kept(monkeypatch):
    monkeypatch.setattr(train, "half_precision", lambda _: torch.float16)
    training, calls = trainer(half="always"), iter(range(1000))
    plain = training.loss
    training.loss = lambda batch: plain(batch) * (torch.inf if next(calls) == 2 else 1)
    history = training.fit("test")
    assert history[-1] < history[0] / 2
    resumed = trainer(half="always")
    resumed.restore(training.state())
    assert resumed.scaler.get_scale() == training.scaler.get_scale() < 2**16
