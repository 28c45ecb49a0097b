"""What `init` finds in the files: the target, the roles and the folds. Nothing else guesses."""
