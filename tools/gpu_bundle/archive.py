"""Writes a .tar.xz quickly, by compressing its large files apart and caching the results.

An xz file may hold several streams in a row, and unpacks to their contents in a row.
"""

import hashlib
import io
import lzma
import os
import tarfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

# Smaller files compress better together.
_LARGE_BYTES = 1 << 20
_CHUNK_BYTES = 16 << 20
_UNUSED_SECONDS = 24 * 60 * 60
# tar warns about a time of 0, and about one that is ahead of the other machine's clock.
_TIME_STAMP = 1_000_000_000


def _tar(folder: Path) -> bytes:
    def without_owner(entry: tarfile.TarInfo) -> tarfile.TarInfo:
        return entry.replace(uid=0, gid=0, uname="", gname="", mtime=_TIME_STAMP, deep=False)

    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode="w") as tar:
        tar.add(folder, arcname=folder.name, filter=without_owner)
    return stream.getvalue()


def _pieces(data: bytes) -> Iterator[bytes]:
    """Cuts a tar file so that a change in one large file leaves the pieces of the others alone."""
    position = 0
    with tarfile.open(fileobj=io.BytesIO(data)) as tar:
        for entry in tar:
            if entry.size >= _LARGE_BYTES:
                yield data[position : entry.offset_data]
                position = entry.offset_data + entry.size
                for start in range(entry.offset_data, position, _CHUNK_BYTES):
                    yield data[start : min(start + _CHUNK_BYTES, position)]
    yield data[position:]


def _compress(cache: Path, data: bytes) -> bytes:
    file = cache / f"{hashlib.sha256(data).hexdigest()}.xz"
    if not file.exists():
        unfinished = file.with_suffix(f".{os.getpid()}-{id(data)}")
        unfinished.write_bytes(lzma.compress(data))
        unfinished.replace(file)
    file.touch()
    return file.read_bytes()


def write_archive(folder: Path, archive: Path, cache: Path) -> None:
    """Also deletes from `cache` what no archive has used for a day."""
    cache.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        archive.write_bytes(b"".join(pool.map(partial(_compress, cache), _pieces(_tar(folder)))))
    for file in cache.glob("*.xz"):
        if time.time() - file.stat().st_mtime > _UNUSED_SECONDS:
            file.unlink(missing_ok=True)
