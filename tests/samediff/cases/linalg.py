"""Products, diagonals, factorisations and solvers."""

import numpy as np

from .table import X, Y, case, ints, pattern

A = np.array([[1, 4, -2], [5, 0.5, 1], [2, -1, 3]])
POSITIVE = A @ A.T
B = pattern(3, 2)
CUBE = pattern(2, 3, 4)

case("matmul mmul", [X, B], X @ B, i=[0, 0])
case("matmul", [X, Y], 2 * X.T @ Y, i=[1, 0, 0], t=[2, 0])
case("matmul", [X, Y], (X @ Y.T).T, i=[0, 1, 1])
case("matmul", [CUBE, CUBE], CUBE @ CUBE.transpose(0, 2, 1), i=[0, 1, 0])
case(
    "batched_gemm",
    [np.array([2.0, 3]), np.zeros(2), X, Y, Y, X],
    (2 * X @ Y.T, 3 * Y @ X.T),
    "rough",
    i=[0, 1, 2, 2, 3, 2, 2, 2, 2],
)
case("tensormmul tensordot", [CUBE, B], np.einsum("ijk,ji->k", CUBE, B), i=[2, 0, 1, 2, 1, 0])
case("einsum", [X, CUBE], np.einsum("ij,ijk->ki", X, CUBE), s="ij,ijk->ki")
case("cross", [X, Y], np.cross(X, Y))
case("trace", [A], np.trace(A))

DOUBLED = np.diag(X.ravel()).reshape(2, 3, 2, 3)
case("diag", [X], DOUBLED)
case("diag_part", [DOUBLED], X)
case("matrix_diag", [X], np.array([np.diag(row) for row in X]))
case("matrix_diag_part", [CUBE], CUBE.diagonal(0, 1, 2))
case("matrix_set_diag", [A, X[0]], A + np.diag(X[0] - A.diagonal()))
case("matrix_band_part", [A], np.triu(np.tril(A), -1), i=[1, 0])
case("matrix_band_part", [A, ints(-1), ints(1)], np.tril(A, 1))
case("triu", [A], np.triu(A, 1), i=[1])

case("matrix_determinant", [A], np.linalg.det(A))
case("log_matrix_determinant", [A], np.linalg.slogdet(A)[1])
case("logdet", [POSITIVE[None]], np.linalg.slogdet(POSITIVE[None])[1])
case("matrix_inverse", [A], np.linalg.inv(A))
case("cholesky", [POSITIVE], np.linalg.cholesky(POSITIVE), "rough")
case("lu", [np.array([[1.0, 3], [2, 4]])], (np.array([[2, 4], [0.5, 1]]), ints([1, 0])))
case("svd", [X], np.linalg.svd(X)[1], i=[0, 0, 16])
case("solve", [A, B], np.linalg.solve(A, B), b=[0])
case("solve", [A, B], np.linalg.solve(A.T, B), b=[1])
case("triangular_solve", [A, B], np.linalg.solve(np.tril(A), B), b=[1, 0])
case("triangular_solve", [A, B], np.linalg.solve(np.triu(A).T, B), b=[0, 1])
case("lstsq solve_ls", [B, A], np.linalg.solve(B.T @ B + np.eye(2) / 2, B.T @ A), t=[0.5], b=[1])

# Signs and order are open to choice in these. Cotangent's are not always libnd4j's.
Q, R = np.linalg.qr(B)
SIGNS = np.sign(R.diagonal())
case("qr", [B], (Q * SIGNS, R * SIGNS[:, None]), b=[0])
VECTORS = np.array([[1, 0.6], [0, 0.8]])
EIGEN = (np.array([[2.0, 0], [6, 0]]), np.stack([VECTORS, 0 * VECTORS], -1))
case("eig", [np.array([[2.0, 3], [0, 6]])], EIGEN, "rough")
