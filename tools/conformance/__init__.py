"""The outside suites of `./dev conformance`."""
