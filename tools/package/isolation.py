"""Keeps the libraries that a package carries apart from other versions in the same process."""

import re
import struct
import subprocess
import tempfile
from pathlib import Path

from tools.package.binaries import PATCHELF, dynamic_symbols

# Protobuf, what it is built on, and what is built on it. Their versions have the same symbols but
# other layouts, so a process that mixes two of them crashes. The rest have stable C interfaces.
_PROTOBUF_FILE = re.compile(r"lib(protobuf|absl_|utf8_|onnx)")
# Leaves out the plain instances of standard templates, which they define too.
_PROTOBUF_SYMBOL = re.compile(r"google|protobuf|2pb|upb|absl|utf8_range|onnx", re.IGNORECASE)


def _binaries(package: Path) -> list[Path]:
    files = [*package.glob("bin/*"), *package.glob("*.so"), *package.glob("lib/*.so*")]
    return [file for file in files if not file.is_symlink()]


def protobuf_libraries(package: Path) -> list[Path]:
    return [file for file in package.glob("lib/*.so*") if _PROTOBUF_FILE.match(file.name)]


def rename_protobuf_symbols(package: Path) -> None:
    """Adds a suffix to what those libraries define, there and wherever the package uses it.

    The loader binds a symbol to its first definition in the process, whichever library that is in.
    """
    private = {
        symbol
        for library in protobuf_libraries(package)
        for symbol in dynamic_symbols(library, "--defined-only")
        if _PROTOBUF_SYMBOL.search(symbol)
    }
    for binary in _binaries(package):
        if used := sorted(private & dynamic_symbols(binary)):
            with tempfile.NamedTemporaryFile("w") as names:
                # A demangler reads what follows a dot as the name of a clone.
                names.writelines(f"{symbol} {symbol}.cotangent\n" for symbol in used)
                names.flush()
                subprocess.check_call([PATCHELF, "--rename-dynamic-symbols", names.name, binary])


def _weaken_unique_symbols(library: Path) -> None:
    """Keeps a library's statics, such as libstdc++'s locale ids, apart from another version's.

    The loader merges GNU's unique symbols over the whole process, however a library is loaded. No
    tool changes them once it is linked.
    """
    symbol_table, unique, weak, symbol_size = 11, 10, 2, 24
    image = bytearray(library.read_bytes())
    table, entry_size, entries = struct.unpack_from("<40xQ10xHH", image)
    for entry in range(entries):
        kind, start, size = struct.unpack_from("<4xI16xQQ", image, table + entry * entry_size)
        for info in range(start + 4, start + size, symbol_size) if kind == symbol_table else ():
            if image[info] >> 4 == unique:
                image[info] = weak << 4 | image[info] & 0xF
    library.write_bytes(image)


def rename_openmp_registration(library: Path) -> None:
    """Lets this copy of LLVM's OpenMP run in a process that has another, or Intel's.

    Each copy registers itself under one name, and aborts if that is taken. The check guards against
    copies that share symbols, which this one does not.
    """
    name = b"__KMP_REGISTERED_LIB_"
    image = library.read_bytes()
    if name not in image:
        raise ValueError(f"{library} no longer registers itself as {name.decode()}")
    library.write_bytes(image.replace(name, b"__CTG_REGISTERED_LIB_"))


def rename_libraries(package: Path, libraries: list[Path]) -> None:
    """Gives libraries file names of their own, and drops the links among them.

    The loader takes any library of the same name that the process already has.
    """
    names = {
        file.name: "libcotangent-" + file.resolve().name.removeprefix("lib") for file in libraries
    }
    for file in libraries:
        if file.is_symlink():
            file.unlink()
        else:
            subprocess.check_call([PATCHELF, "--set-soname", names[file.name], file])
            _weaken_unique_symbols(file)
            file.rename(file.with_name(names[file.name]))
    replacements = [word for pair in names.items() for word in ("--replace-needed", *pair)]
    for binary in _binaries(package):
        subprocess.check_call([PATCHELF, *replacements, binary])
