"""Installs programs and shared libraries so that they find each other from any folder."""

import shutil
import subprocess
from pathlib import Path

from tools.workspace import LIBRARIES, TRIPLE

PATCHELF = LIBRARIES / "bin/patchelf"
_NM = LIBRARIES / f"bin/{TRIPLE}-nm"
_STRIP = LIBRARIES / f"bin/{TRIPLE}-strip"


def install_binary(source: Path, copy: Path, libraries: str = "$ORIGIN/../lib") -> None:
    """Copies a binary into a package, to load its libraries from that folder."""
    copy.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, copy)
    copy.chmod(0o755)
    subprocess.check_call([_STRIP, "--strip-debug", copy])
    # An RPATH, unlike a RUNPATH, wins over an LD_LIBRARY_PATH that holds other versions.
    subprocess.check_call([PATCHELF, "--force-rpath", "--set-rpath", libraries, copy])


def dynamic_symbols(binary: Path, *options: str) -> set[str]:
    """The mangled names that a binary exports or imports. The options are those of nm."""
    command: list[str | Path] = [_NM, "--dynamic", "--format=just-symbols", *options, binary]
    return set(subprocess.check_output(command, text=True).split())


def install_dependencies(binaries: list[Path], lib: Path) -> list[Path]:
    """Installs in `lib` what the binaries load from the environment, and returns the originals.

    The C library is not in the environment's lib/, and so comes from the user's system.
    """
    copies: dict[Path, Path] = {}
    pending = list(binaries)
    while pending:
        needed = subprocess.check_output([PATCHELF, "--print-needed", pending.pop()], text=True)
        for name in needed.split():
            original, copy = (LIBRARIES / "lib" / name).resolve(), lib / name
            if copy.exists() or not original.exists():
                continue
            if original in copies:
                # libgomp.so.1 and libomp.so must stay one file, or two runtimes would load.
                copy.symlink_to(copies[original].name)
            else:
                install_binary(original, copy)
                copies[original] = copy
                pending.append(copy)
    return list(copies)
