"""What each stage with labels costs: one fit on four fifths of the rows, and columns for all."""

from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from common import header, row
from sklearn.dummy import DummyRegressor

import swapstack
from swapstack.runs.summary import read_summary

SIZES = (1_000, 100_000, 1_000_000)


def sales(count: int, seed: int = 0) -> pd.DataFrame:
    """A hundred days of many shops, with a price whose exact value matters, and a review."""
    random = np.random.default_rng(seed)
    day, shop = np.divmod(np.arange(count), count // 100)
    price, words = random.integers(200, size=count), random.integers(2000, size=(count, 8))
    frame = pd.DataFrame(random.normal(size=(count, 5)).round(1)).add_prefix("x")
    return frame.assign(
        date=pd.Timestamp("2020-01-01") + pd.to_timedelta(day, "D"),
        shop=[f"s{own}" for own in shop],
        price=price / 4,
        review=[" ".join(f"w{word}" for word in own) for own in words],
        y=np.sin(price**2) + np.sin(shop) + day % 7 / 7 + random.normal(size=count),
    )


def stage_seconds(stage: str, count: int) -> float:
    train, settings = sales(count), {}
    if stage != "text":
        train = train.drop(columns="review")
    if stage == "extra_means":
        settings["extra"] = sales(count // 10, seed=1).drop(columns="review")
    if stage == "history":
        clock = {"time": "date", "series": ["shop"], "step": 1, "periods": [7], "horizon": 20}
        settings["history"] = clock
    with TemporaryDirectory() as folder:
        run = swapstack.run(
            train,
            target="y",
            folds=np.where(np.arange(count) < 0.8 * count, -1, 0),
            learners=["mean"],
            mean={"kind": DummyRegressor(), "frame": True, "stages": [stage]},
            refit=False,
            workers=1,
            output=folder,
            **settings,
        )
        return read_summary(run.folder).seconds[stage]


if __name__ == "__main__":
    stages = ("target_means", "extra_means", "ratios", "text", "history")
    found = {stage: [stage_seconds(stage, count) for count in SIZES] for stage in stages}
    header("Stage", *(f"{count:,} rows" for count in SIZES))
    for stage, times in found.items():
        row(f"`{stage}`", *(f"{own:.2f}" for own in times))
