"""The learners: scikit-learn estimators, one to a file. kinds.py lists the built-in ones."""
