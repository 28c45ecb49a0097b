"""The networks as scikit-learn estimators, for use outside a run."""
