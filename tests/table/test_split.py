"""The folds that are chosen, on generated competitions."""

import lightgbm
import numpy as np
import pytest
import splits


def load(made, rows, is_test, *settings):
    frames = {"train": rows[~is_test], "test": rows[is_test].drop(columns="y")}
    return made.load("id=''", "task=regression", "metric=rmse", *settings, frames=frames)


def errors(data, answers):
    """The out-of-fold and test RMSE of trees that stop early on an inner fold."""
    X, y = np.column_stack([data.table.numbers, data.table.codes]), data.y[:, 0]
    levels = list(range(data.table.numbers.shape[1], X.shape[1]))
    parameters = {"learning_rate": 0.2, "min_data_in_leaf": 3, "num_leaves": 16, "verbosity": -1}
    parameters |= {"early_stopping_round": 10, "min_data_per_group": 3, "cat_smooth": 1}

    def fit(k):
        rows = data.folds.train_rows(k)
        stop = data.folds.inner(rows, 0) == 0
        train = lightgbm.Dataset(X[rows[~stop]], y[rows[~stop]], categorical_feature=levels)
        return lightgbm.train(
            parameters, train, 150, [train.create_valid(X[rows[stop]], y[rows[stop]])]
        )

    misses = []
    for k in range(len(data.folds.names)):
        valid = np.flatnonzero(data.folds.fold == k)
        misses += list(fit(k).predict(X[valid]) - y[valid])
    test = fit(None).predict(X[len(y) :]) - answers
    return np.sqrt(np.mean(np.square(misses))), np.sqrt(np.mean(test**2))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("split", "kind", "more"),
    [
        (splits.shuffled, "stratified", set()),
        (splits.new_groups, "group", {"by"}),
        (splits.partly_new_groups, "group", {"by", "new"}),
        (splits.copied_rows, "group", {"by"}),
        (splits.blocks, "blocks", {"by", "span"}),
        (splits.later, "time", {"by", "horizon"}),
        (splits.later_in_series, "time", {"by", "horizon", "series"}),
    ],
)
def test_the_out_of_fold_error_is_near_the_test_error(made, capsys, split, kind, more, seed):
    rows, is_test = split(np.random.default_rng(seed))
    data = load(made, rows, is_test)
    chosen = made.config.folds
    assert (chosen.kind, chosen.model_fields_set - {"kind"}) == (kind, more)
    assert "will not hold" not in capsys.readouterr().err
    oof, test = errors(data, rows["y"][is_test].to_numpy())
    assert oof == pytest.approx(test, rel=0.3)
