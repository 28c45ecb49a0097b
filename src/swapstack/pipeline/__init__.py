"""From learners to a run folder and a submission."""
