"""Text: a linear model of word and character n-grams, cross-fitted."""

import numpy as np
from scipy import sparse

from swapstack.stages.base import Stage, numeric_table
from swapstack.table.table import Table
from swapstack.task.labels import Labels

BUCKETS = 2**18  # n-grams are hashed into so many, for words and for characters
FIT_ROWS = 100_000  # more would cost gigabytes
BATCH_ROWS = 50_000
PARTS = 5  # for cross-fitting
PENALTIES = (1.0, 3.0, 10.0, 30.0)
PRIOR_ROWS = 10  # a rare n-gram's mean outcome is drawn toward the overall one


class Text(Stage):
    """For each text column, a ridge regression on TF-IDF of its words, word pairs and 2 to 5
    characters. Held-out rows choose the penalty."""

    def applies(self, table: Table, has_extra: bool) -> bool:
        return bool(_text_columns(table))

    def fit_transform(self, table: Table, labels: Labels) -> Table:
        shuffled = np.random.default_rng(self.seed).permutation(len(table))
        rows, rest = np.sort(shuffled[:FIT_ROWS]), shuffled[FIT_ROWS:]
        outcomes, weights = labels.outcomes[rows], labels.weights[rows]
        self.models_ = {name: NgramRidge() for name in _text_columns(table)}
        scores = np.empty((len(table), len(self.models_), labels.outputs), np.float32)
        for i, (name, model) in enumerate(self.models_.items()):
            texts = table.raw[name].to_numpy(object)
            scores[rows, i] = model.cross_fit(texts[rows], outcomes, weights, labels.inner[rows])
            if len(rest):
                scores[rest, i] = model.predict(texts[rest])
        return self._table(scores)

    def transform(self, table: Table) -> Table:
        models = self.models_.items()
        scores = [model.predict(table.raw[name].to_numpy(object)) for name, model in models]
        return self._table(np.stack(scores, axis=1) if scores else np.empty((len(table), 0, 0)))

    def _table(self, scores: np.ndarray) -> Table:
        """From `(rows, text columns, outputs)`."""
        names = [f"{name} n-grams {k}" for name in self.models_ for k in range(scores.shape[2])]
        return numeric_table(scores.reshape(len(scores), -1), names)


class NgramRidge:
    def cross_fit(
        self, texts: np.ndarray, outcomes: np.ndarray, weights: np.ndarray, inner: np.ndarray
    ) -> np.ndarray:
        """Fit on all rows, and return each row's score by a fit without its part."""
        counts = _ngram_counts(texts)
        rows_with = np.bincount(counts.indices, minlength=counts.shape[1])
        self.used = np.flatnonzero(rows_with >= 2)
        self.idf = np.log((1 + len(texts)) / (1 + rows_with[self.used])).astype(np.float32) + 1
        X = self._tf_idf(counts)
        part = np.unique(inner, return_inverse=True)[1] % PARTS

        def held_out(k: int, penalty: float) -> np.ndarray:
            rows = part != k
            coefficients, intercept = _fit(X[rows], outcomes[rows], weights[rows], penalty)
            return X[~rows] @ coefficients + intercept

        penalty = min(
            PENALTIES, key=lambda p: np.square(held_out(0, p) - outcomes[part == 0]).sum()
        )
        scores = np.empty_like(outcomes)
        for k in np.unique(part):
            scores[part == k] = held_out(k, penalty)
        self.coefficients, self.intercept = _fit(X, outcomes, weights, penalty)
        return scores

    def predict(self, texts: np.ndarray) -> np.ndarray:
        """`(rows, outputs)`"""
        batches = np.array_split(texts, len(texts) // BATCH_ROWS + 1)
        scores = [self._tf_idf(_ngram_counts(batch)) @ self.coefficients for batch in batches]
        return np.vstack(scores) + self.intercept

    def _tf_idf(self, counts: sparse.csr_matrix) -> sparse.csr_matrix:
        """Words and characters each get a length of 1. A last, empty column keeps it from being
        without columns where no n-gram repeats."""
        X = counts[:, self.used]
        X.data = (1 + np.log(X.data)) * self.idf[X.indices]
        row = np.repeat(np.arange(X.shape[0]), np.diff(X.indptr))
        block = 2 * row + (self.used[X.indices] >= BUCKETS)
        X.data /= np.sqrt(np.bincount(block, X.data**2))[block]
        X.resize(X.shape[0], X.shape[1] + 1)
        return X


def _fit(
    X: sparse.csr_matrix, outcomes: np.ndarray, weights: np.ndarray, penalty: float
) -> tuple[np.ndarray, np.ndarray]:
    """A ridge regression's coefficients `(n-grams, outputs)` and intercept.

    An n-gram whose rows have unusual outcomes is scaled up, so that the penalty spares it.
    """
    from sklearn.linear_model import Ridge  # slow to load, and most tables have no text

    present = X.sign().T
    lift = present @ (outcomes - outcomes.mean(0)) / (present.sum(1).A + PRIOR_ROWS)
    scale = np.linalg.norm(lift, axis=1) ** 0.5
    scale *= np.linalg.norm(X.data) / (np.linalg.norm(X.data * scale[X.indices]) + 1e-9)
    ridge = Ridge(penalty, solver="sparse_cg", tol=1e-2)
    ridge.fit(X @ sparse.diags(scale), outcomes, weights)
    return scale[:, None] * np.atleast_2d(ridge.coef_).T, ridge.intercept_


def _ngram_counts(texts: np.ndarray) -> sparse.csr_matrix:
    """`(rows, 2 * BUCKETS)`: words and pairs of words, then runs of characters within words."""
    from sklearn.feature_extraction.text import CountVectorizer, HashingVectorizer

    hashing = {"n_features": BUCKETS, "alternate_sign": False, "norm": None, "dtype": np.float32}
    words = HashingVectorizer(ngram_range=(1, 2), **hashing).transform(texts)
    # Each distinct word is cut into characters once, which is several times faster.
    splitter = CountVectorizer(analyzer=str.split, dtype=np.float32)
    by_word = splitter.fit_transform([*texts, "_"])[:-1]  # it refuses a batch of empty texts
    characters = HashingVectorizer(analyzer="char_wb", ngram_range=(2, 5), **hashing)
    return sparse.hstack(
        [words, by_word @ characters.transform(splitter.get_feature_names_out())], "csr"
    )


def _text_columns(table: Table) -> list[str]:
    return [name for name in table.raw if table.schema.roles[name] == "text"]
