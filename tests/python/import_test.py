"""Importing the package leaves the rest of the process alone."""

import subprocess
import sys
from pathlib import Path

import cotangent as ct
import pytest

RUN = """
import cotangent
cotangent.load("regression.ctg").run({"x": [[1, 2, 3]] * 5000}, threads=2)
"""


def run_python(code):
    result = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=False
    )
    assert result.returncode == 0, result.stderr


def test_children_get_the_same_environment():
    run_python(f"""
import subprocess
before = subprocess.check_output("env")
{RUN}
assert subprocess.check_output("env") == before
""")


@pytest.mark.parametrize("ours_first", [True, False])
def test_runs_beside_another_copy_of_llvms_openmp(tmp_path, ours_first):
    carried = (Path(ct.__file__).with_name("lib") / "libcotangent-omp.so").read_bytes()
    other = tmp_path / "libomp.so"
    other.write_bytes(
        carried.replace(b"__CTG_REGISTERED", b"__KMP_REGISTERED").replace(
            b"libcotangent-omp", b"libsomebodys-omp"
        )
    )
    start_other = f"import ctypes; assert ctypes.CDLL({str(other)!r}).omp_get_max_threads() > 0\n"
    run_python(RUN + start_other + RUN if ours_first else start_other + RUN)
