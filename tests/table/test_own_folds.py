from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import KFold, TimeSeriesSplit

from swapstack.errors import InputError


def split_by(made, splitter, *settings):
    names = "GroupKFold, KFold, PredefinedSplit, RepeatedKFold, TimeSeriesSplit"
    imports = f"import numpy as np\nfrom sklearn.model_selection import {names}\n"
    Path("cv.py").write_text(f"{imports}cv = {splitter}\n")
    return made.load("folds.splitter=cv.py:cv", *settings).folds


@pytest.mark.parametrize(
    ("code", "splitter", "in_time"),
    [
        ("KFold", KFold(), False),
        ("KFold(3, shuffle=True, random_state=1)", KFold(3, shuffle=True, random_state=1), False),
        ("TimeSeriesSplit(3, gap=7)", TimeSeriesSplit(3, gap=7), True),
        ("TimeSeriesSplit(max_train_size=50)", TimeSeriesSplit(max_train_size=50), True),
    ],
)
def test_a_splitter_gives_the_folds_and_their_training_rows(made, code, splitter, in_time):
    made.write(day=pd.date_range("2021-01-01", periods=600))  # nothing is guessed from this
    folds, expected = split_by(made, code), np.full(400, -1)
    for k, (train, valid) in enumerate(splitter.split(expected)):
        assert folds.train_rows(k).tolist() == train.tolist()
        expected[valid] = k
    assert folds.fold.tolist() == expected.tolist()
    assert folds.in_time == in_time
    assert not in_time or folds.time.tolist() == list(range(400))


def test_a_splitter_gets_its_groups_from_the_settings(made):
    made.write(shop=np.arange(600) % 30)
    folds = split_by(made, "GroupKFold(3)", "folds.by=shop")
    for numbers in (folds.fold, folds.inner(folds.train_rows(None), 0)):
        assert pd.Series(numbers).groupby(np.arange(400) % 30).nunique().max() == 1


def test_fold_numbers_count_the_rows_without_a_label_too(made):
    made.write(y=made.rows["y"].where(np.arange(600) % 50 > 0))
    folds = split_by(made, "PredefinedSplit(np.arange(400) % 4 - 1)")
    assert folds.fold.tolist() == [i % 4 - 1 for i in range(400) if i % 50]
    assert folds.train_rows(0).tolist() == np.flatnonzero(folds.fold != 0).tolist()


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        ("PredefinedSplit(np.arange(399) % 4)", "399 fold numbers for 400 training rows"),
        ("RepeatedKFold()", "a row in two validation sets"),
        ("GroupKFold()", "folds.by"),
        ("PredefinedSplit", "needs arguments"),
        ("5", "no method split"),
    ],
)
def test_a_splitter_that_cannot_serve_is_refused_in_few_words(made, code, reason):
    with pytest.raises(InputError, match=reason) as refusal:
        split_by(made.write(), code)
    assert len(str(refusal.value)) < 300
