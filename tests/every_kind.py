"""Settings that use every built-in learner and stage, and torch models of the user's."""

from importlib.util import find_spec
from pathlib import Path

import pandas as pd

from swapstack.kinds import KINDS, built_in
from swapstack.learners.base import Learner

EXTRAS = ("catboost", "xgboost")
INSTALLED = [kind for kind in KINDS if kind not in EXTRAS or find_spec(kind)]
LEARNERS = [kind for kind in INSTALLED if issubclass(built_in(kind), Learner)]
STAGES = [kind for kind in INSTALLED if kind not in LEARNERS]
FEATURES = """
def add_features(frame):
    return frame.assign(note="a house for sale with a size of " + frame["size"].astype(str))
"""

# They stay on the GPU, with their optimizer, and remember where that was.
TORCH_MODELS = """
import torch

class Model:
    def __init__(self, device="cpu"):
        self.device = device

    def fit(self, X, y):
        X, y = (torch.tensor(own, device=self.device).float() for own in (X, y))
        self.net = torch.nn.Linear(X.shape[1], 1).to(self.device)
        self.offset = y.mean()
        self.optimizer = torch.optim.Adam(self.net.parameters(), lr=0.1)
        for _ in range(20):
            self.optimizer.zero_grad()
            (self.net(X)[:, 0] + self.offset - y).square().mean().backward()
            self.optimizer.step()

    def predict(self, X):
        return (self.net(torch.tensor(X, device=self.device)) + self.offset).numpy(force=True)

class WithTorchDevice(Model):
    def __init__(self, device="cpu"):
        self.device = torch.device(device)

class FindsItsOwnDevice(Model):
    def __init__(self):
        self.device = "cuda" if torch.cuda.is_available() else "cpu"
"""


def every_kind():
    """Options for a run, which go after `TINY`."""
    Path("mine.py").write_text(TORCH_MODELS)
    Path("features.py").write_text(FEATURES)
    train = pd.read_csv("input/train.csv").drop(columns="id")
    Path("extra").mkdir()
    train.assign(size=train["size"] + 0.1)[:50].to_csv("extra/original.csv", index=False)
    settings = [
        "features=features.py",
        "extra=['extra/original.csv']",
        f"learners={[*LEARNERS, 'frozen', 'staged', 'mine']}",
        "frozen={kind='dae_net', fine_tune=false, epochs=1}",
        f"staged={{kind='lightgbm', rounds=10, stages={STAGES}}}",
        "mine.kind=mine.py:Model",
        *(f"{kind}.rounds=10" for kind in EXTRAS if kind in LEARNERS),
        "folds.count=2",
        "embedding.epochs=1",
        "dae.epochs=1",
        "dae_net.epochs=1",
        "dae_summary.steps=10",
        "history.time=rooms",
    ]
    return [f"--set={setting}" for setting in settings]
