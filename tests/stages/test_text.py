import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import swapstack
from swapstack.guess.frames import fit_schema, to_table
from swapstack.stages import text
from swapstack.task.labels import Labels


def notes(count, seed):
    """Words that end in -ix mean yes. Most are rare, so a list of common words misses them."""
    random = np.random.default_rng(seed)
    stems = ["".join(letters) for letters in random.choice([*"bcdfghaeou"], (count * 6, 5))]
    y = random.integers(2, size=count)
    rows = np.reshape(stems, (count, 6))
    texts = [" ".join(row) + ("ix" if own else "on") for row, own in zip(rows, y, strict=True)]
    return pd.DataFrame({"note": texts}), y


def test_a_learner_reads_the_parts_of_words_that_it_has_not_seen():
    (X, y), (new, truth) = notes(600, 0), notes(200, 1)
    new.loc[0, "note"] = None
    model = swapstack.LightGBMClassifier(bags=1).fit(X, y)
    assert model.score(new, truth) > 0.95
    assert np.isfinite(model.predict_proba(new[:1])).all()


@pytest.mark.parametrize("fit_rows", [10**6, 300])
def test_a_training_rows_score_has_not_seen_its_label(fit_rows, monkeypatch):
    monkeypatch.setattr(text, "FIT_ROWS", fit_rows)
    X, y = notes(900, 0)
    y = np.random.default_rng(5).permutation(y)
    table, stage = to_table(fit_schema(X), X), text.Text()
    made = stage.fit_transform(table, Labels(y, "binary", 1, np.arange(900) % 10))
    assert roc_auc_score(y, made.numbers[:, 0]) < 0.56
    assert roc_auc_score(y, stage.transform(table).numbers[:, 0]) > 0.65
