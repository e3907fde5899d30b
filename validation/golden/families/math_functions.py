"""Elementwise functions and Fourier transforms."""

from typing import Any

import numpy as np
from scipy import special

from validation.golden.cases import Cases, Floats


def _pairs(z: Any) -> Any:
    return np.stack([z.real, z.imag], -1)


def _complex(x: Any) -> Any:
    return x[..., 0] + 1j * x[..., 1]


def _rational_tanh(x: Any) -> Any:
    u = np.abs(2 * x / 3)
    return 1.7159 * np.sign(x) * (1 - 1 / (1 + u + u**2 + 1.41645 * u**4))


def _add_functions(cases: Cases) -> None:
    wide, unit = Floats((2, 3)), Floats((2, 3), -0.95, 0.95)
    for op, domain, function in [
        ("tan", Floats((2, 3), -1.4, 1.4), np.tan),
        ("asin", unit, np.arcsin),
        ("acos", unit, np.arccos),
        ("atan", Floats((2, 3), -8, 8), np.arctan),
        ("sinh", wide, np.sinh),
        ("cosh", wide, np.cosh),
        ("asinh", Floats((2, 3), -8, 8), np.arcsinh),
        ("acosh", Floats((2, 3), 1.1, 8), np.arccosh),
        ("atanh", unit, np.arctanh),
        ("erfc", wide, special.erfc),
        ("reciprocal", Floats((2, 3), 0.25, 4), np.reciprocal),
        ("log_base", Floats((2, 3), 0.25, 8), np.log10),
        ("rectified_tanh", wide, lambda x: np.maximum(np.tanh(x), 0)),
        ("rational_tanh", np.array([-3, -0.25, 0, 0.5, 1.5, 49152]), _rational_tanh),
    ]:
        cases.numpy(op, "values", [domain], function)
    cases.numpy("atan2", "every quadrant", [[[1.5], [-0.5]], [2, -0.75, 0]], np.arctan2)
    cases.numpy("fmod", "every sign", [[[5.5], [-3.25], [0]], [2, -0.75]], np.fmod)


def _add_transforms(cases: Cases) -> None:
    cases.numpy(
        "fft", "a power of two", [Floats((8, 2))], lambda x: _pairs(np.fft.fft(_complex(x)))
    )
    cases.numpy(
        "fft",
        "padded to a prime, along the first axis",
        [Floats((3, 2, 2))],
        lambda x: _pairs(np.fft.fft(_complex(x), 5, 0, "forward")),
    )
    cases.numpy(
        "inverse_fft",
        "a length with two factors",
        [Floats((1, 6, 2))],
        lambda x: _pairs(np.fft.ifft(_complex(x))),
    )
    cases.numpy(
        "real_fft",
        "an odd and an even length",
        [Floats((3, 4))],
        lambda x: (_pairs(np.fft.rfft(x, axis=0)), _pairs(np.fft.rfft(x, norm="ortho"))),
    )
    cases.numpy(
        "inverse_real_fft",
        "an even, an odd and a padded length",
        [Floats((2, 3, 2))],
        lambda x: (
            np.fft.irfft(_complex(x)),
            np.fft.irfft(_complex(x), 5, norm="ortho"),
            np.fft.irfft(_complex(x), 6, 0, "forward"),
        ),
    )


def add(cases: Cases) -> None:
    """Adds the family's cases."""
    _add_functions(cases)
    _add_transforms(cases)
