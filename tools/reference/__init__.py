"""Generates the reference of the public API, from the headers and their plain comments."""
