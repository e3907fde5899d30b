"""A module for each family of ops. Its `add(cases)` lists the cases."""
