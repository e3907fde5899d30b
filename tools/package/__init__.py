"""The steps behind ./dev package and ./dev wheel."""

VERSION = "0.1.0"
