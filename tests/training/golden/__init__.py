"""Writes the numbers in tests/training/data, from PyTorch and scikit-learn."""
