"""What SameDiff's ops compute, restated in NumPy from libnd4j's definitions."""
