"""How the cost of `neighbours` grows: one fit with the defaults, and as many new rows again."""

from functools import partial

import numpy as np
import pandas as pd
from common import header, row, seconds

from swapstack import NeighboursRegressor


def main() -> None:
    header("Rows", "Seconds to fit on half", "Seconds to predict the other half")
    for rows in (150_000, 1_500_000):
        X = pd.DataFrame(np.random.default_rng(0).normal(size=(rows, 10))).add_prefix("x")
        y, model, half = np.sin(X.x0 * X.x1), NeighboursRegressor(), rows // 2
        steps = partial(model.fit, X[:half], y[:half]), partial(model.predict, X[half:])
        row(f"{rows:,}", *(f"{seconds(step):.1f}" for step in steps))


if __name__ == "__main__":
    main()
