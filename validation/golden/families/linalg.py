"""Factorisations, linear systems, determinants and tensor products."""

from typing import Any

import numpy as np
from scipy import linalg

from validation.golden.cases import Cases, Floats

# Well conditioned, and in need of row exchanges.
_REGULAR = np.array([[0.5, 2, -0.25], [-0.75, 0.25, 1.5], [3, -1, 0.625]])
_TWO_REGULAR = np.array([[[0.5, 2], [-1.5, 0.25]], [[3, -1], [0.75, 2.5]]])
_SHAPES = {"tall": (4, 2), "wide": (2, 3), "a square batch": (2, 3, 3)}


def _phases(vectors: Any) -> Any:
    """Factors that make each column's first element within 1% of the largest real and positive."""
    sizes = np.abs(vectors)
    anchors = np.argmax(sizes >= 0.99 * sizes.max(-2, keepdims=True), -2, keepdims=True)
    anchored = np.take_along_axis(vectors, anchors, -2)
    return np.abs(anchored) / anchored


def _symmetric(a: Any) -> Any:
    return (a + a.mT) / 2


def _lu(a: Any) -> Any:
    order, lower, upper = linalg.lu(a, p_indices=True)
    return lower, upper, np.argsort(order).astype(np.int64)


def _qr(a: Any, mode: Any = "reduced") -> Any:
    q, r = np.linalg.qr(a, mode)
    signs = np.ones(r.shape[:-1])
    signs[..., : min(a.shape[-2:])] = np.sign(np.linalg.diagonal(r))
    return q * signs[..., None, :], r * signs[..., None]


def _svd(a: Any) -> Any:
    u, s, v_t = np.linalg.svd(a, full_matrices=False)
    return u * _phases(v_t.mT), s, v_t.mT * _phases(v_t.mT)


def _full_svd(a: Any) -> Any:
    u, s, v = _svd(a)
    return _qr(u, "complete")[0], s, _qr(v, "complete")[0]


def _symmetric_eig(a: Any) -> Any:
    values, vectors = np.linalg.eigh(_symmetric(a))
    return values, vectors * _phases(vectors)


def _eig(a: Any) -> Any:
    values, vectors = np.linalg.eig(a)
    order = np.argsort(values, -1)
    values = np.take_along_axis(values, order, -1)
    vectors = np.take_along_axis(vectors, order[..., None, :], -1)
    return [np.stack([z.real, z.imag], -1) for z in (values, vectors * _phases(vectors))]


def _add_factorizations(cases: Cases) -> None:
    cases.numpy(
        "cholesky",
        "a batch, with one that is not symmetric",
        [[[[4, 1, -0.5], [1, 3, 0.75], [-0.5, 0.75, 2]], [[2, 1, 0], [0.5, 3, -1], [1, 0, 5]]]],
        lambda a: np.linalg.cholesky(_symmetric(a)),
    )
    for name, shape in _SHAPES.items():
        cases.numpy("lu", name, [Floats(shape)], _lu)
        cases.numpy("qr", name, [Floats(shape)], _qr)
        cases.numpy("svd", name, [Floats(shape)], _svd)
    cases.numpy("qr", "in full", [Floats((2, 4, 2))], lambda a: _qr(a, "complete"))
    cases.numpy("svd", "tall, in full", [Floats((3, 2))], _full_svd)
    cases.numpy("svd", "wide, in full", [Floats((2, 4))], _full_svd)
    cases.numpy("svd", "values alone", [Floats((2, 2, 3))], np.linalg.svdvals)
    cases.numpy("symmetric_eig", "a batch", [Floats((2, 3, 3))], _symmetric_eig)
    cases.numpy("eig", "a conjugate pair", [_REGULAR], _eig)
    cases.numpy(
        "eig", "a real and a complex matrix", [[[[1, 2], [0.5, -1]], [[1, -3], [1, 2]]]], _eig
    )


def _add_systems(cases: Cases) -> None:
    cases.numpy(
        "triangular_solve",
        "every setting",
        [[[2, -1, 0.5], [0.75, -1.5, 0.25], [-0.5, 1, 2.5]], Floats((3, 2))],
        lambda a, b: [
            linalg.solve_triangular(a, b, trans, lower, unit)
            for lower, trans, unit in [(1, 0, 0), (0, 1, 0), (0, 0, 1), (1, 1, 1)]
        ],
    )
    cases.numpy(
        "solve",
        "both directions",
        [_REGULAR, Floats((3, 2))],
        lambda a, b: (np.linalg.solve(a, b), np.linalg.solve(a.T, b)),
    )
    cases.numpy(
        "solve", "batches that broadcast", [_TWO_REGULAR, Floats((2, 1, 2, 1))], np.linalg.solve
    )
    cases.numpy("solve", "a batch and a vector", [_TWO_REGULAR, Floats((2,))], np.linalg.solve)
    cases.numpy("inverse", "one matrix", [_REGULAR], np.linalg.inv)
    cases.numpy("inverse", "a batch", [_TWO_REGULAR], np.linalg.inv)
    cases.numpy("pseudo_inverse", "tall", [_REGULAR[:, :2]], np.linalg.pinv)
    cases.numpy("pseudo_inverse", "wide", [_REGULAR[None, :2]], np.linalg.pinv)
    for name, a in {"tall": _REGULAR[:, :2], "wide": _REGULAR[:2]}.items():
        cases.numpy(
            "least_squares",
            name,
            [a, Floats((len(a), 2))],
            lambda a, b: (
                np.linalg.lstsq(a, b)[0],
                np.linalg.solve(a.T @ a + 0.5 * np.eye(a.shape[1]), a.T @ b),
            ),
        )
    cases.numpy("determinant", "a batch", [Floats((2, 3, 3))], np.linalg.det)
    cases.numpy("log_determinant", "both signs", [[_REGULAR, _REGULAR[::-1]]], np.linalg.slogdet)


def _add_products(cases: Cases) -> None:
    cases.numpy(
        "matmul",
        "transposes",
        [Floats((2, 3, 2)), Floats((1, 3))],
        lambda a, b: (a.mT @ b.T, (b @ a).mT),
    )
    cases.numpy(
        "tensor_dot",
        "two pairs of axes",
        [Floats((2, 3, 2)), Floats((2, 1, 3))],
        lambda a, b: np.tensordot(a, b, ([-1, 1], [0, 2])),
    )
    cases.numpy(
        "cross", "columns", [Floats((3, 2)), Floats((3, 1))], lambda a, b: np.cross(a, b, axis=0)
    )
    equations: dict[str, list[tuple[int, ...]]] = {
        "bij,bkj->kbi": [(2, 2, 3), (2, 1, 3)],
        "ibi,cb": [(2, 3, 2), (2, 3)],
        "iii->i": [(2, 2, 2)],
        "...i,ij,...j": [(2, 1, 2), (2, 3), (2, 3)],
        "i...j, j... -> ...i": [(2, 1, 3), (3, 2)],
        "ab,cd,bc,b->ad": [(2, 3), (2, 2), (3, 2), (3,)],
        "ijk,,l->lj": [(2, 2, 2), (), (3,)],
        "aB,aB->B": [(3, 2), (1, 2)],
        "aB": [(2, 3)],
    }
    for equation, shapes in equations.items():
        cases.numpy(
            "einsum",
            equation,
            [Floats(shape) for shape in shapes],
            lambda *operands, equation=equation: np.einsum(equation, *operands),
        )


def add(cases: Cases) -> None:
    """Adds the family's cases."""
    _add_factorizations(cases)
    _add_systems(cases)
    _add_products(cases)
