"""Score new rows with a finished run."""

from pathlib import Path

import numpy as np

from swapstack import files
from swapstack.config.load import Options, merge, validate
from swapstack.data.dataset import features, read_rows
from swapstack.data.encode import Encoder
from swapstack.data.folds import UNSEEN
from swapstack.data.ids import row_ids
from swapstack.data.write import to_csv
from swapstack.errors import InputError
from swapstack.learners import LEARNERS
from swapstack.learners.base import Data, Result
from swapstack.nn.device import devices
from swapstack.pipeline.blend import Blend
from swapstack.pipeline.crossval import fold_predictions
from swapstack.pipeline.model import Model
from swapstack.pipeline.outside import read_outside
from swapstack.pipeline.store import load_result


def predict(file: Path, options: Options) -> None:
    """Write predictions for the rows of `file`, in its order and the run's submission form."""
    if not (options.output and options.submission):
        raise InputError("predict needs --output RUN and --submission FILE.")
    model = Model.load(options.output)
    config = validate(merge(model.config.model_dump() | {"device": "auto"}, options.layer()))
    frame = read_rows(file, config, model.header)
    ids = row_ids(frame, config.id, model.form.first_row)
    try:
        outside = read_outside(config, model.target, ids[:0], ids)
    except InputError as error:
        raise InputError(
            f"{error}\nThis run blends outside predictions, so it needs them for these rows too: "
            "--set blend.outside.NAME.test=FILE"
        ) from None
    table = model.columns.table([features(frame, config, model.feature_code)])
    slices = np.full((model.fits, len(table)), UNSEEN, np.int8)
    data = Data(table, Encoder.from_json(model.encoder), model.target, np.empty(0), slices)

    results: dict[str, list[Result]] = {}
    for name, parts in model.parts.items():
        learner = LEARNERS[name](data, model.config, devices(config.device)[0])
        results[name] = []
        for stored, part in parts.items():
            fitted = load_result(options.output / "models" / stored, part).model
            given = learner.given(part, results.get(learner.needs, []))
            results[name].append(Result(part, fitted, learner.predict(part, given, fitted), 0))

    blended = np.zeros((len(table), model.target.outputs))
    for k, arrays in model.blends.items():
        blend = Blend(**{name: np.array(array) for name, array in arrays.items()})
        predictions = fold_predictions(model.target, results, model.learners, outside, k)
        blended += blend(predictions) / len(model.blends)
    files.write_keeping(options.submission, to_csv(model.form.fill(ids, blended, model.target)))
    print(f"Predictions for {len(ids):,} rows: {options.submission}")
