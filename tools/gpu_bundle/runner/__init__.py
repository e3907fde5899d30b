"""What the bundle's `run` does. It needs only Python 3.10 and its standard library."""
