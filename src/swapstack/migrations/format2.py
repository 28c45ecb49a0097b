"""A run of format 2 predicts with its own copy of swapstack 0.2.0, which runs this script."""

SERVE = """
import sys

import pandas as pd

from swapstack.runs import predict


def features(folder, name, rows, changes):
    import torch

    jobs = [job for job in predict.Model.load(folder).jobs if job.rpartition("-")[0] == name]
    stage = jobs and predict._load(predict.Store(folder).model(jobs[0]), "cpu")[0]
    if not hasattr(stage, "encoder_"):
        raise predict.InputError(f"{folder} has no stage {name!r}.")
    config = predict._config(folder, changes)
    table = predict.Reader.load(folder).read(rows, config.features, 0, config.allow_drift)[1]
    with torch.no_grad():
        batches = torch.from_numpy(stage.cells_(table)).split(2048)
        found = torch.cat([stage.features(batch) for batch in batches])
    return pd.DataFrame(found.numpy()).add_prefix(f"{name}_")


predict._features = features
predict.serve(sys.argv[1])
"""
