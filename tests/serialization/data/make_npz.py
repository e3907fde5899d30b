"""Has NumPy write the archives that array_file_test.cc reads. Run it in this folder."""

import itertools
import zipfile

import numpy as np

TYPES = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64"
VALUES = np.arange(6).reshape(2, 3)

layouts = {}
for name, (end, code), order in itertools.product(
    TYPES.split(), [("little", "<"), ("big", ">")], "CF"
):
    dtype = np.dtype(name).newbyteorder(code)
    layouts[f"{name} {end} {order}"] = VALUES.astype(dtype, order=order)
np.savez_compressed("layouts.npz", **layouts)

np.savez("mixed.npz", scalar=2.5, empty=np.zeros((0, 3), "f4"), waves=[1j, 2j])
with zipfile.ZipFile("mixed.npz", "a") as archive:
    for major in (2, 3):
        with archive.open(f"version {major}.npy", "w") as member:
            np.lib.format.write_array(member, VALUES, version=(major, 0))

words = np.array([["één", ""], ["日本🙂", "één"]])
np.savez_compressed(
    "strings.npz",
    plain=words,
    big_endian=words.astype(">U3"),
    fortran=np.asfortranarray(words),
    utf8=np.char.encode(words),
)
