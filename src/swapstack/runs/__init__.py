"""Cross-validation, workers, tuning and the run folder."""
