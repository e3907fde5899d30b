"""Special functions, rotations and the matrix exponential."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import linalg, special
from scipy.spatial.transform import Rotation

from validation.golden.cases import Cases, Floats


def _add_functions(cases: Cases) -> None:
    both_signs = [-1.375, 0.625, 11.5]
    cases.numpy("log_gamma", "values", [both_signs], special.gammaln)
    cases.numpy("polygamma", "digamma", [both_signs], special.digamma)
    cases.numpy("log_beta", "values", [[0.75, 12]], lambda a: special.betaln(a, 9))
    cases.numpy("lower_incomplete_gamma", "values", [[2.5]], lambda a: special.gammainc(a, 0.25))
    cases.numpy("upper_incomplete_gamma", "values", [[9.0]], lambda x: special.gammaincc(3, x))
    cases.numpy("incomplete_beta", "values", [[0.375]], lambda x: special.betainc(3, 2, x))
    cases.numpy("normal_cdf", "values", [[-1.5, 0.25]], special.ndtr)
    cases.numpy("log_normal_cdf", "values", [[-4.5, -0.5, 1.25]], special.log_ndtr)
    cases.numpy("sinc", "values", [[-2.25, 0, 0.375]], np.sinc)
    cases.numpy("matrix_exponential", "values", [Floats((1, 2, 2))], linalg.expm)


def _product(p: Any, q: Any) -> Any:
    unit = (Rotation.from_quat(p) * Rotation.from_quat(q)).as_quat()
    return unit * np.linalg.norm(p) * np.linalg.norm(q)


def _add_rotations(cases: Cases) -> None:
    vector, quaternion = Floats((1, 3)), Floats((1, 4))
    # A half turn or a tie between branches would be a jump, so this rotation is a general one. No
    # 16-bit float holds its matrix.
    matrix = Rotation.from_rotvec([[0.5, -2, 1]]).as_matrix()
    from_vector, from_quaternion = Rotation.from_rotvec, Rotation.from_quat
    rows: list[tuple[str, list[Any], Callable[..., Any]]] = [
        ("rotation_vector_to_matrix", [vector], lambda v: from_vector(v).as_matrix()),
        ("rotation_vector_to_quaternion", [vector], lambda v: from_vector(v).as_quat()),
        ("quaternion_to_rotation_vector", [quaternion], lambda q: from_quaternion(q).as_rotvec()),
        ("quaternion_to_rotation_matrix", [quaternion], lambda q: from_quaternion(q).as_matrix()),
        ("rotation_matrix_to_vector", [matrix], lambda m: Rotation.from_matrix(m).as_rotvec()),
        ("rotation_matrix_to_quaternion", [matrix], lambda m: Rotation.from_matrix(m).as_quat()),
        ("quaternion_product", [quaternion, quaternion], _product),
        ("rotate_points", [quaternion, vector], lambda q, p: from_quaternion(q).apply(p)),
    ]
    for op, inputs, function in rows:
        cases.numpy(op, "values", inputs, function)
    cases.numpy("cos_of_root", "values", [[0.25, 6.5]], lambda s: np.cos(np.sqrt(s)))
    cases.numpy(
        "atan_ratio_of_root", "values", [[0.0625]], lambda s: np.arctan(np.sqrt(s)) / np.sqrt(s)
    )


def add(cases: Cases) -> None:
    """Adds the family's cases."""
    _add_functions(cases)
    _add_rotations(cases)
