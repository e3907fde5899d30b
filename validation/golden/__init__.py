"""Takes the op suite's expected values from NumPy, SciPy and PyTorch."""
