"""./dev package: builds the relocatable dist/cotangent, and a tarball of it."""

import argparse
import shutil
import sys
import tarfile
from pathlib import Path

from tools.package import VERSION
from tools.package.check import check_package
from tools.package.headers import install_headers
from tools.package.isolation import protobuf_libraries, rename_libraries, rename_protobuf_symbols
from tools.package.runtime import build_runtime, install_runtime, install_target
from tools.workspace import ROOT

_PROGRAMS = ["//cli:cotangent"]
# It loads the user's own Open MPI, which has to match their mpirun.
_MPI_PLUG_IN = "//:libcotangent_mpi.so"
_TEMPLATES = ROOT / "tools/package/templates"


def install_templates(lib: Path) -> None:
    """Writes the files through which CMake and pkg-config find the package."""
    for template in _TEMPLATES.rglob("*.in"):
        file = lib / template.relative_to(_TEMPLATES).with_suffix("")
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(template.read_text().replace("@VERSION@", VERSION))


def assemble(package: Path) -> None:
    shutil.rmtree(package, ignore_errors=True)
    install_headers(package / "include")
    install_runtime(_PROGRAMS, package)
    install_target(_MPI_PLUG_IN, package / "lib")
    rename_protobuf_symbols(package)
    rename_libraries(package, protobuf_libraries(package))
    install_templates(package / "lib")


def archive(package: Path) -> Path:
    def without_owner(entry: tarfile.TarInfo) -> tarfile.TarInfo:
        return entry.replace(uid=0, gid=0, uname="", gname="", deep=False)

    tarball = package.with_name(f"cotangent-{VERSION}-linux-x86_64.tar.gz")
    with tarfile.open(tarball, "w:gz", compresslevel=6) as tar:
        tar.add(package, arcname=package.name, filter=without_owner)
    return tarball


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev package")
    parser.add_argument(
        "--check",
        action="store_true",
        help="then build and run programs against it, as users would",
    )
    options = parser.parse_args()

    if status := build_runtime([*_PROGRAMS, _MPI_PLUG_IN]):
        return status
    package = ROOT / "dist/cotangent"
    assemble(package)
    tarball = archive(package)
    print(f"wrote {package} and {tarball}")
    if options.check:
        check_package(tarball)
    return 0


if __name__ == "__main__":
    sys.exit(main())
