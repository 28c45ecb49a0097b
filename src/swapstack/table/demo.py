"""Generated rows in Porto Seguro's layout, with a planted signal. They show speed and mechanics.

Shares, ranges and missing rates are rounded from the real columns. Columns of one family depend
on a shared hidden factor, which gives the autoencoder something to learn.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import expit, ndtr

from swapstack import files
from swapstack.table.submission import to_csv

BASE_RATE = 0.0364
ID_PREFIX = "demo-"  # marks every row that comes from here, in every file
CHUNK_ROWS = 100_000

# name: its factor, its correlation with that factor, the shares of its values, its missing rate
DISCRETE: dict[str, tuple[str, float, Sequence[float], float]] = {
    "ind_01": ("driver", 0.5, [32, 24, 14, 9, 6, 9, 3, 3], 0),
    "ind_02_cat": ("driver", 0.2, [0, 73, 21, 5, 2], 0.0004),
    "ind_03": ("driver", 0.4, [2, 11, 17, 14, 12, 10, 9, 9, 7, 5, 3, 1], 0),
    "ind_04_cat": ("driver", 0.4, [58, 42], 0.0002),
    "ind_05_cat": ("driver", 0.1, [89, 1.4, 0.7, 1.4, 3, 0.3, 3.5], 0.01),
    "ind_10_bin": ("rare", 0.6, [9996, 4], 0),
    "ind_11_bin": ("rare", 0.6, [998, 2], 0),
    "ind_12_bin": ("rare", 0.6, [99, 1], 0),
    "ind_13_bin": ("rare", 0.6, [999, 1], 0),
    "ind_15": ("cover", -0.7, [5, 3, 3, 4, 6, 7, 10, 11, 10, 7, 9, 9, 8, 7], 0),
    "reg_01": ("region", 0.7, [1, 6, 6, 10, 10, 4, 9, 11, 10, 33], 0),
    "reg_02": ("region", 0.9, [15, 4, 19, 16, 10, 8, 6, 4, 3, 3, 2, 2, 2, 2, 1, 1, 1, 1, 1], 0),
    "car_01_cat": ("region", 0.3, [1, 0.2, 0.4, 1, 4, 3, 10, 30, 3, 3, 8, 35], 0.0002),
    "car_02_cat": ("car", -0.7, [17, 83], 0),
    "car_03_cat": ("age", 0.6, [40, 60], 0.69),
    "car_04_cat": ("car", 0.9, [83, 5, 4, 0.1, 0.1, 0.1, 0.3, 0.1, 3.5, 3.5], 0),
    "car_05_cat": ("driver", 0.2, [48, 52], 0.45),
    "car_06_cat": (
        "car",
        0.3,
        [18, 20, 0.3, 2, 3, 0.2, 4, 3, 0.2, 3, 6, 22, 0.4, 1, 10, 4, 1, 1],
        0,
    ),
    "car_07_cat": ("age", 0.3, [5, 95], 0.019),
    "car_08_cat": ("age", -0.8, [17, 83], 0),
    "car_09_cat": ("region", 0.2, [33, 5, 59, 2.5, 0.5], 0.001),
    "car_10_cat": ("car", 0.1, [0.8, 99.2, 0.03], 0),
    "car_11_cat": ("car", 0.6, [0, *[0.4, 1.5, 0.6] * 34, 0.5, 14], 0),
    "car_11": ("car", -0.2, [5, 10, 32, 53], 0.00001),
    "car_15": ("age", 0.9, [1, 1, 1, 1, 2, 3, 4, 5, 7, 8, 10, 12, 15, 18, 12], 0),
}
CALC_COUNTS = [(5, 0.475), (6, 0.314), (10, 0.769), (9, 0.334), (12, 0.769), (7, 0.334)]  # binomial
CALC_MEANS = [8.43, 5.44, 1.44, 2.87, 7.54]  # Poisson
CALC_RATES = [0.12, 0.63, 0.55, 0.29, 0.35, 0.15]
ORDER = """ind_01 ind_02_cat ind_03 ind_04_cat ind_05_cat ind_06_bin ind_07_bin ind_08_bin
    ind_09_bin ind_10_bin ind_11_bin ind_12_bin ind_13_bin ind_14 ind_15 ind_16_bin ind_17_bin
    ind_18_bin reg_01 reg_02 reg_03 car_01_cat car_02_cat car_03_cat car_04_cat car_05_cat
    car_06_cat car_07_cat car_08_cat car_09_cat car_10_cat car_11_cat car_11 car_12 car_13 car_14
    car_15"""


def write_demo(folder: Path, train_rows: int, test_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Write the three files. Returns the training labels, and the risk that each was drawn from."""
    random = np.random.default_rng(1)
    reference = _signal(_features(CHUNK_ROWS, np.random.default_rng(0)))
    intercept = brentq(lambda b: expit(reference + b).mean() - BASE_RATE, -10, 10)
    labels, risks = [], []
    with files.atomic(folder / "train.csv") as file:
        for chunk in _chunks(0, train_rows, random):
            risks.append(expit(_signal(chunk) + intercept))
            labels.append(random.binomial(1, risks[-1]))
            chunk.insert(1, "target", labels[-1])
            file.write(to_csv(chunk, header=not file.tell()))
    with (
        files.atomic(folder / "test.csv") as file,
        files.atomic(folder / "sample_submission.csv") as sample,
    ):
        for chunk in _chunks(train_rows, train_rows + test_rows, random):
            file.write(to_csv(chunk, header=not file.tell()))
            sample.write(to_csv(chunk[["id"]].assign(target=BASE_RATE), header=not sample.tell()))
    return np.concatenate(labels), np.concatenate(risks)


def _chunks(first: int, end: int, random: np.random.Generator) -> Iterator[pd.DataFrame]:
    for start in range(first, end, CHUNK_ROWS):
        ids = [f"{ID_PREFIX}{i}" for i in range(start, min(start + CHUNK_ROWS, end))]
        chunk = _features(len(ids), random)
        chunk.insert(0, "id", ids)
        yield chunk


def _features(rows: int, random: np.random.Generator) -> pd.DataFrame:
    hidden = ("driver", "rare", "cover", "region", "car", "age")
    factors = {name: random.normal(size=rows) for name in hidden}

    def near(factor: str, correlation: float) -> np.ndarray:
        noise = random.normal(size=rows)
        return correlation * factors[factor] + np.sqrt(1 - correlation**2) * noise

    def draw(factor: str, correlation: float, shares: Sequence[float]) -> np.ndarray:
        return np.searchsorted(np.cumsum(shares) / sum(shares), ndtr(near(factor, correlation)))

    def holed(column: np.ndarray, rate: float) -> np.ndarray:
        return np.where(random.random(rows) < rate, -1, column)

    x = {name: holed(draw(*spec[:3]), spec[3]) for name, spec in DISCRETE.items()}
    kind, cover = draw("driver", 0.5, [39, 26, 16, 19]), draw("cover", 0.8, [66, 7, 12, 15])
    x |= {f"ind_{6 + k:02}_bin": 1 * (kind == k) for k in range(4)}
    x |= {f"ind_{n}_bin": 1 * (cover == k) for n, k in ((16, 0), (17, 2), (18, 3))}
    x["ind_14"] = sum(x[f"ind_{n}_bin"] for n in range(10, 14)) + np.zeros(rows, int)
    x |= {"reg_01": x["reg_01"] / 10, "reg_02": x["reg_02"] / 10, "car_15": np.sqrt(x["car_15"])}
    x["reg_03"] = holed(np.sqrt(np.round(1120 * np.exp(0.72 * near("region", 0.9)))) / 40, 0.18)
    x["car_12"] = np.sqrt(np.round(14.2 * np.exp(0.3 * near("car", 0.85)), 1)) / 10
    x["car_13"] = np.round(0.78 * np.exp(0.22 * near("car", 0.9) + 0.14 * factors["age"]), 5)
    x["car_14"] = holed(np.sqrt(np.round(690 * np.exp(0.24 * near("car", 0.65))) / 5000), 0.07)

    calc: list[np.ndarray] = [random.integers(10, size=rows) / 10 for _ in range(3)]
    calc += [random.binomial(n, p, rows) for n, p in CALC_COUNTS]
    calc += [random.poisson(mean, rows) for mean in CALC_MEANS]
    columns = {name: x[name].round(10) for name in ORDER.split()}
    columns |= {f"calc_{n:02}": column for n, column in enumerate(calc, 1)}
    columns |= {f"calc_{n}_bin": random.binomial(1, p, rows) for n, p in enumerate(CALC_RATES, 15)}
    return pd.DataFrame(columns).add_prefix("ps_")


def _signal(x: pd.DataFrame) -> np.ndarray:
    """Log odds of a claim, up to a constant: mostly additive, with a bend and two interactions."""
    return 1.25 * np.asarray(
        0.8 * np.log(x.ps_car_13)
        + 0.25 * x.ps_reg_02
        + 0.5 * (x.ps_ind_05_cat != 0)
        + 0.4 * x.ps_ind_17_bin
        - 0.2 * x.ps_ind_06_bin
        - 0.025 * x.ps_ind_15
        + 0.015 * (x.ps_ind_03 - 4) ** 2
        - 0.2 * (x.ps_reg_03 == -1)
        + 0.15 * np.sin(x.ps_car_11_cat)
        + 0.3 * (x.ps_car_03_cat == 1) * x.ps_ind_04_cat
        + 0.3 * x.ps_ind_07_bin * (x.ps_car_01_cat == 11)
    )
