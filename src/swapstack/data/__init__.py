"""From files to one compact table, its folds, and the numbers that the networks take."""
