"""Predictions and finished runs, made without training."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit, softmax

from swapstack.config.load import to_toml
from swapstack.config.settings import Config
from swapstack.ensemble.gather import gather
from swapstack.ensemble.predictions import Predictions
from swapstack.runs.finish import finish
from swapstack.runs.summary import Training
from swapstack.table.submission import read_form
from swapstack.task.task import Target, Task

CLASSES = {"binary": ["No", "Yes"], "multiclass": ["007", "NA", "a,  b"], "regression": []}


def predictions(noise, kind="binary", metric="auc", rows=1000, targets=1, seed=1):
    """A member for each entry of `noise`: the true signal, with that much added. 200 test rows."""
    own = [Target(name=f"y{i}", classes=CLASSES[kind]) for i in range(targets)]
    task, random = Task(kind=kind, metric=metric, targets=own), np.random.default_rng(0)
    signal = random.normal(-1, 1.5, (rows + 200, task.outputs))
    link, y = {
        "binary": (expit, signal + random.logistic(size=signal.shape) > 0),
        "multiclass": (
            lambda s: softmax(s, 1),
            (signal + random.gumbel(size=signal.shape)).argmax(1)[:, None],
        ),
        "regression": (lambda s: s + 20, signal + 20 + random.normal(size=signal.shape)),
    }[kind]
    random = np.random.default_rng(seed)
    members = {name: link(random.normal(signal, sd)) for name, sd in noise.items()}
    ids = pd.Index([f"0{i}" for i in range(rows + 200)], name="key")
    return Predictions(
        task=task,
        ids=ids[:rows],
        y=1.0 * y[:rows],
        weight=None,
        fold=np.arange(rows) % 4,
        fold_names=list("0123"),
        test_ids=ids[rows:],
        oof={name: own[:rows] for name, own in members.items()},
        test={name: own[rows:] for name, own in members.items()},
    )


def finished(folder, p, code={}, **settings):
    folder = Path(folder)
    config = Config(
        task=p.task.kind, metric=p.task.metric, id="key", learners=list(p.oof), **settings
    )
    form = read_form(config, p.task, p.test_ids)
    summary = finish(
        folder, gather([p], config.blend), form, config.blend.method, Training(code=code)
    )
    (folder / "config.toml").write_text(to_toml(config))
    return summary


def table(path):
    return pd.read_csv(path, dtype={"key": str}, keep_default_na=False)
