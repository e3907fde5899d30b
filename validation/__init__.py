"""The Python side of the op suite."""
