"""Installs the licences of Cotangent and of the conda-forge packages that it carries."""

import json
import shutil
from pathlib import Path
from typing import Any

from tools.workspace import LIBRARIES, ROOT

# Compiled into the binaries, so no shared library reveals them.
_HEADER_ONLY = ("cli11", "dlpack", "flatbuffers", "nlohmann_json", "xbyak")

# GCC's runtime packages hold the text of their exception, but not of the GPL that it amends or of
# libquadmath's LGPL. This package has both.
_GNU_TEXTS = "binutils_impl_linux-64"

Record = dict[str, Any]


def _installed_packages() -> dict[str, Record]:
    records = (json.loads(file.read_bytes()) for file in LIBRARIES.glob("conda-meta/*.json"))
    return {record["name"]: record for record in records}


def _license_folder(package: Record) -> Path:
    return Path(package["extracted_package_dir"], "info/licenses")


def _copy_texts(package: Record, folder: Path) -> None:
    folder.mkdir()
    if _license_folder(package).exists():
        shutil.copytree(_license_folder(package), folder, dirs_exist_ok=True)
    for file in package["files"]:
        if file.startswith("share/licenses/"):
            shutil.copy(LIBRARIES / file, folder)
    if not any(folder.iterdir()):
        raise SystemExit(f"The licence of {package['name']} is gone: delete {LIBRARIES} and retry.")


def install_licenses(libraries: list[Path], folder: Path) -> None:
    """Fills `folder` with a subfolder for each package that owns one of the libraries."""
    (folder / "cotangent").mkdir(parents=True)
    shutil.copy(ROOT / "LICENSE", folder / "cotangent")

    carried = {str(library.relative_to(LIBRARIES)) for library in libraries}
    packages = _installed_packages()
    index = []
    for name, package in sorted(packages.items()):
        if name in _HEADER_ONLY or not carried.isdisjoint(package["files"]):
            _copy_texts(package, folder / name)
            if package["license"].startswith("GPL-3.0"):
                for text in ("COPYING3", "COPYING3.LIB"):
                    shutil.copy(_license_folder(packages[_GNU_TEXTS]) / text, folder / name)
            index.append(f"{name} {package['version']} {package['build']}: {package['license']}\n")
    heading = "Cotangent carries these conda-forge packages (name, version, build: licence).\n\n"
    (folder / "README").write_text(heading + "".join(index))
