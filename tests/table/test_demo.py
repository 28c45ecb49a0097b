from pathlib import Path

import pandas as pd
import pytest

from swapstack.table.demo import write_demo
from swapstack.task.metrics import gini


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    y, risk = write_demo(folder, 110_000, 10)
    return pd.read_csv(folder / "train.csv"), y, risk


def test_the_planted_signal_is_as_weak_as_the_real_one(demo):
    train, y, risk = demo
    assert train.shape == (110_000, 59)
    assert train["id"].is_unique
    assert train["target"].tolist() == y.tolist()
    assert y.mean() == pytest.approx(0.0364, abs=0.002)
    assert 0.25 < gini(y, risk) < 0.35


def test_it_is_the_same_every_time():
    for name in "ab":
        write_demo(Path(name), 500, 10)
    assert Path("a/train.csv").read_bytes() == Path("b/train.csv").read_bytes()


def test_it_is_laid_out_like_the_real_rows(demo, real_data):
    made, real = demo[0], pd.read_csv(real_data / "porto-head/train.csv")
    assert list(made) == list(real)
    made, real = (frame.drop(columns="id") for frame in (made, real))
    assert ((made < 0).mean() - (real < 0).mean()).abs().max() < 0.02
    assert ((made.mean() - real.mean()) / real.std()).abs().max() < 0.2
    assert made.filter(like="_cat").max().equals(real.filter(like="_cat").max())
    assert made["ps_car_12"].corr(made["ps_car_13"]) == pytest.approx(
        real["ps_car_12"].corr(real["ps_car_13"]), abs=0.1
    )
