"""Change one thing at a time in `standard`, on porto-narrow. Usage: ablation.py FOLDER"""

import sys
from pathlib import Path

import pandas as pd
from common import header, row, run
from porto import gain

from swapstack.pipeline.metrics import gini

CHANGES = {
    "dae_net": {
        "another seed": ["seed=1"],
        "standard scaling for GaussRank": ["scaling=standard"],
        "swap rate 0.07": ["dae.swap_rate=0.07"],
        "swap rate 0.5": ["dae.swap_rate=0.5"],
        "loss `mse_bce`": ["dae.loss=mse_bce"],
        "loss `mse`": ["dae.loss=mse"],
        "bottleneck 256-64-256": ["dae.shape=bottleneck", "dae.hidden=[256,64,256]"],
        "no test rows": ["dae.test_rows=false"],
        "an untrained autoencoder": ["dae.epochs=1", "dae.learning_rate=1e-12"],
    },
    "blend": {"weights": ["blend.method=weights"], "rank mean": ["blend.method=rank"]},
}


def main(folder: Path) -> None:
    def oof(model: str, changes: list[str]) -> pd.DataFrame:
        alone = [] if model == "blend" else [f"learners=['{model}']"]
        options = [word for setting in [*alone, *changes] for word in ("--set", setting)]
        return run("porto", "--input", folder, "--folds", folder / "folds.csv", *options)

    header("Model", "Change", "Gini", "Difference")
    for model, changes in CHANGES.items():
        y, default = (column for _, column in oof(model, [])[["target", model]].items())
        row(f"`{model}`", "none", f"{gini(y.to_numpy(), default.to_numpy()):.4f}", "")
        for name, settings in changes.items():
            changed = oof(model, settings)[model]
            row(
                "", name, f"{gini(y.to_numpy(), changed.to_numpy()):.4f}", gain(y, changed, default)
            )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
