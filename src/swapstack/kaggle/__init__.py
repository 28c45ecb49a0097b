"""The trip to Kaggle and back: its CLI, and the notebook that runs there."""
