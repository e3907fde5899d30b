"""Installs programs and shared libraries so that they find each other from any folder."""

import shutil
import struct
import subprocess
from pathlib import Path

from tools.workspace import LIBRARIES, TRIPLE

PATCHELF = LIBRARIES / "bin/patchelf"
_STRIP = LIBRARIES / f"bin/{TRIPLE}-strip"


def install_binary(source: Path, copy: Path, libraries: str = "$ORIGIN/../lib") -> None:
    """Copies a binary into a package, to load its libraries from that folder."""
    copy.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, copy)
    copy.chmod(0o755)
    subprocess.check_call([_STRIP, "--strip-debug", copy])
    # An RPATH, unlike a RUNPATH, wins over an LD_LIBRARY_PATH that holds other versions.
    subprocess.check_call([PATCHELF, "--force-rpath", "--set-rpath", libraries, copy])


def weaken_unique_symbols(library: Path) -> None:
    """Keeps a library's statics, such as libstdc++'s locale ids, apart from another version's.

    The loader merges GNU's unique symbols over the whole process, however a library is loaded. No
    tool changes them once it is linked.
    """
    dynamic_symbols, unique, weak, symbol_size = 11, 10, 2, 24
    image = bytearray(library.read_bytes())
    table, entry_size, entries = struct.unpack_from("<40xQ10xHH", image)
    for entry in range(entries):
        kind, start, size = struct.unpack_from("<4xI16xQQ", image, table + entry * entry_size)
        for info in range(start + 4, start + size, symbol_size) if kind == dynamic_symbols else ():
            if image[info] >> 4 == unique:
                image[info] = weak << 4 | image[info] & 0xF
    library.write_bytes(image)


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
