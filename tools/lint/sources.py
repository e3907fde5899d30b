"""Finds the checkout's source files and sorts them by language."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from tools.workspace import ROOT


@dataclass(frozen=True)
class Sources:
    cpp: list[Path]
    bazel: list[Path]
    python: list[Path]
    shell: list[Path]


def _walk(path: Path) -> Iterator[Path]:
    """The files at or under `path`, without build outputs and hidden folders other than .ci."""
    if path.is_file():
        yield path
    for folder, subfolders, names in os.walk(path):
        subfolders[:] = [
            name
            for name in subfolders
            if name == ".ci" or not (name.startswith(".") or Path(folder, name) == ROOT / "dist")
        ]
        yield from (file for name in names if (file := Path(folder, name)).is_file())


def _is_shell(file: Path) -> bool:
    if file.suffix:
        return file.suffix == ".sh"
    with file.open("rb") as stream:
        return stream.readline() == b"#!/usr/bin/env bash\n"


def find_sources(paths: list[str]) -> Sources:
    """The sources at or under the paths on a command line; with no paths, all of them."""
    roots = [Path(path).resolve() for path in paths] or [ROOT]
    for root in roots:
        if not root.exists() or not root.is_relative_to(ROOT):
            raise SystemExit(f"{root} is not a file or folder of the checkout")
    files = sorted({file for root in roots for file in _walk(root)})
    return Sources(
        cpp=[f for f in files if f.suffix in (".cc", ".cuh", ".h")],
        bazel=[
            f for f in files if f.suffix in (".bazel", ".bzl", ".BUILD") or f.name == "WORKSPACE"
        ],
        python=[f for f in files if f.suffix in (".py", ".pyi")],
        shell=[f for f in files if _is_shell(f)],
    )
