"""The targets, the metric, and the decision that turns scores into answers."""
