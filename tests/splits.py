"""Generated competitions, one for each way to split off test rows: the rows, and a test mask."""

import numpy as np
import pandas as pd


def _rows(random, effect, **columns):
    x = random.normal(size=(len(effect), 2)).round(3)
    y = x[:, 0] + 0.5 * x[:, 1] + effect + random.normal(0, 0.4, len(x))
    return pd.DataFrame({"x0": x[:, 0], "x1": x[:, 1], **columns, "y": y})


def _waves(random, time, length):
    """A level that wanders, and forgets itself after about `length`."""
    speeds = random.normal(size=40) / length
    return np.cos(np.outer(time, speeds) + random.uniform(0, 7, 40)).sum(axis=1) / np.sqrt(20)


def _dates(days):
    return pd.Timestamp("2021-03-01") + pd.to_timedelta(days, "D")


def shuffled(random):
    shop, day = random.integers(60, size=2400), random.integers(300, size=2400)
    effect = random.normal(size=60)[shop] + _waves(random, day, 20)
    rows = _rows(random, effect, shop=[f"s{i}" for i in shop], date=_dates(day))
    return rows, random.random(2400) < random.uniform(0.2, 0.6)


def new_groups(random):
    count = random.integers(120, 300)
    who = random.integers(count, size=2400)
    names = random.choice([who + 1, [f"{i * 7919 % 1000:x}q" for i in who]])
    age = random.normal(50, 10, count).round(2)  # tells the groups apart, as their names do
    rows = _rows(random, random.normal(size=count)[who], who=names, age=age[who])
    return rows, who >= count * random.uniform(0.5, 0.7)


def partly_new_groups(random):
    who = random.integers(200, size=3000)
    rows = _rows(random, 1.5 * random.normal(size=200)[who], customer=[f"c{i}" for i in who])
    return rows, (who >= random.integers(130, 170)) | (
        random.random(3000) < random.uniform(0.1, 0.4)
    )


def new_pairs(random):
    shop, item = random.integers(20, size=2400), random.integers(10, size=2400)
    effect = random.normal(size=(20, 10))[shop, item]
    rows = _rows(random, effect, shop=shop, item=[f"i{i}" for i in item])
    return rows, (random.random((20, 10)) < 0.3)[shop, item]


def copied_rows(random):
    rows = _rows(random, random.normal(size=1200), z=random.random(1200))
    source = np.append(random.integers(500, size=1500), np.arange(500, 1200))
    return rows.iloc[source], source >= 500


def blocks(random):
    days, cycle = np.arange(3600) / 4, random.integers(20, 40)
    rows = _rows(random, 1.5 * _waves(random, days, 4), date=_dates(days))
    return rows, days % cycle > cycle * random.uniform(0.55, 0.7)


def later(random):
    day = np.repeat(np.arange(600), 4)
    name, cells = [("date", _dates(day)), ("t", day), ("when", 1.6e9 + 86400 * day)][
        random.integers(3)
    ]
    rows = _rows(random, day * random.uniform(0.02, 0.04), **{name: cells})
    return rows, day >= random.integers(480, 560)


def later_in_series(random):
    shop, step = np.divmod(np.arange(3000), 50)
    day = random.integers(300, size=60)[shop] + step
    effect = 1.5 * _waves(random, 1000 * shop + step, 8)
    rows = _rows(random, effect, shop=[f"s{i}" for i in shop], date=_dates(day))
    return rows, step >= random.integers(38, 45)
