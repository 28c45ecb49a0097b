"""Files in, one compact Table and its folds, and the submission out."""
