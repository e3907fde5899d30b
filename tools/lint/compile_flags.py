"""Asks Bazel how each C++ source is compiled."""

import itertools
import json
import os
import subprocess
from pathlib import Path

from tools.workspace import BAZEL, ROOT

# The flags that change what the code means. The others are for GCC, or name Bazel's folders.
_MEANINGFUL = ("-std=", "-D", "-U", "-fopenmp")

_QUIET = ("--keep_going", "--noshow_progress", "--ui_event_filters=-info")

# The toolkit as third_party/cuda/repository.bzl finds it.
_CUDA_INCLUDE = Path(os.environ.get("CUDA_HOME") or "/usr/local/cuda", "include")
_CUDA_HEADERS = ("cuda.h", "nvrtc.h", "cublas_v2.h", "cudnn.h")


def has_cuda_toolkit() -> bool:
    return all((_CUDA_INCLUDE / header).exists() for header in _CUDA_HEADERS)


def _build_generated_headers() -> None:
    """Leaves generated sources alone, since some of them need the whole library to be built."""
    query = r'filter("\.h$", kind("generated file", //...:*))'
    answer = subprocess.run(
        [BAZEL, "query", *_QUIET, query], stdout=subprocess.PIPE, text=True, check=False
    )
    if headers := answer.stdout.split():
        subprocess.run([BAZEL, "build", *_QUIET, "--show_result=0", *headers], check=False)


def prepare_sources() -> dict[Path, list[str]]:
    """Builds the generated headers, and returns the flags of every source that Bazel compiles.

    A broken target is reported and left out, so that the others can still be checked.
    """
    _build_generated_headers()
    query = 'mnemonic("CppCompile", //...)'
    options = ["--output=jsonproto", "--noinclude_artifacts", "--build_manual_tests"]
    answer = subprocess.run(
        [BAZEL, "aquery", *_QUIET, *options, query],
        stdout=subprocess.PIPE,
        check=False,
    )
    output_base = Path(subprocess.check_output([BAZEL, "info", "output_base"], text=True).strip())

    flags = {}
    for action in json.loads(answer.stdout or "{}").get("actions", []):
        arguments = action["arguments"]
        source = ROOT / arguments[arguments.index("-c") + 1]
        flags[source] = [flag for flag in arguments if flag.startswith(_MEANINGFUL)]
        folders = [b for a, b in itertools.pairwise(arguments) if a == "-isystem"]
        flags[source] += [
            f"-isystem{(output_base / folder).resolve()}"
            for folder in folders
            if folder.startswith("external/")
        ]
    return flags
