"""Feature stages: transformers that add columns, one to a file."""
