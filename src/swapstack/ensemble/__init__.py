"""Out-of-fold and test predictions: blending and comparing them."""
