"""Packs the Python package, with every library that it loads, as a wheel."""

import base64
import hashlib
import shutil
import tempfile
import zipfile
from pathlib import Path

from tools.package import VERSION
from tools.package.binaries import install_binary
from tools.package.isolation import (
    rename_libraries,
    rename_openmp_registration,
    rename_protobuf_symbols,
)
from tools.package.runtime import install_runtime
from tools.workspace import BAZEL_BIN, ROOT

MODULE = "//python:_core.so"

_METADATA = f"""\
Metadata-Version: 2.4
Name: cotangent
Version: {VERSION}
Summary: Loads, runs, differentiates, checks and trains Cotangent's graphs, on NumPy's arrays.
License-Expression: Apache-2.0
Requires-Python: >=3.11
Requires-Dist: numpy>=2.2.5
"""


def _assemble(folder: Path, tag: str, nanobind: Path) -> None:
    package, info = folder / "cotangent", folder / f"cotangent-{VERSION}.dist-info"
    shutil.copytree(
        ROOT / "python/cotangent", package, ignore=shutil.ignore_patterns("__pycache__")
    )
    install_runtime([], package)
    module = package / "_core.so"
    install_binary(BAZEL_BIN / "python/_core.so", module, libraries="$ORIGIN/lib")
    rename_protobuf_symbols(package)
    # NumPy has loaded the system's libstdc++, which may be too old. Nor can a wheel hold links.
    carried = [file for file in package.glob("lib/*.so*") if "cotangent" not in file.name]
    rename_libraries(package, carried)
    rename_openmp_registration(package / "lib/libcotangent-omp.so")

    info.mkdir()
    licenses = (package / "lib/licenses").rename(info / "licenses")
    for text in nanobind.glob("lib/python*/site-packages/nanobind*/**/LICENSE"):
        owner = "robin_map" if "robin_map" in text.parts else "nanobind"
        (licenses / owner).mkdir(exist_ok=True)
        shutil.copy(text, licenses / owner)
    (info / "METADATA").write_text(_METADATA)
    (info / "WHEEL").write_text(
        f"Wheel-Version: 1.0\nGenerator: dev\nRoot-Is-Purelib: false\nTag: {tag}\n"
    )


def _record_line(name: str, content: bytes) -> str:
    digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
    return f"{name},sha256={digest},{len(content)}\n"


def build_wheel(python_tag: str, nanobind: Path, dist: Path) -> Path:
    """From what Bazel has built. `python_tag` is like "cp311"; `nanobind` is an environment."""
    tag = f"{python_tag}-{python_tag}-manylinux_2_28_x86_64"
    wheel = dist / f"cotangent-{VERSION}-{tag}.whl"
    record = f"cotangent-{VERSION}.dist-info/RECORD"
    dist.mkdir(exist_ok=True)
    with (
        tempfile.TemporaryDirectory() as name,
        zipfile.ZipFile(wheel, "w", zipfile.ZIP_DEFLATED) as archive,
    ):
        folder = Path(name)
        _assemble(folder, tag, nanobind)
        lines = []
        for file in sorted(file for file in folder.rglob("*") if file.is_file()):
            inside = str(file.relative_to(folder))
            archive.write(file, inside)
            lines.append(_record_line(inside, file.read_bytes()))
        archive.writestr(record, "".join([*lines, f"{record},,\n"]))
    return wheel
