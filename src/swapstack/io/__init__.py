"""Files in, and the submission out."""
