"""The problems of the solvers suite, as the peers compute them."""
