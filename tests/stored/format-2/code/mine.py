import numpy as np


class Model:
    def fit(self, X, y):
        self.mean, self.weights = y.mean(), np.linalg.lstsq(X, y - y.mean(), rcond=0.1)[0]

    def predict(self, X):
        return self.mean + X @ self.weights
