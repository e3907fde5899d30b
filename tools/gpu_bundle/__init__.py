"""The steps behind ./dev gpu-bundle."""
