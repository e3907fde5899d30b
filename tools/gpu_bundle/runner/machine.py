"""How our programs and PyTorch's are started on this machine."""

import os
import time
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from pathlib import Path

from engines import Record, peers_command

from .log import Log
from .options import Options
from .processes import Process, ProgramError, parse_record

_NVIDIA_LIBRARIES = ("libnvrtc.so.13", "libcublas.so.13", "libcudnn.so.9")
# These would change the precision of either side behind its back.
_TF32_OVERRIDES = ("NVIDIA_TF32_OVERRIDE", "TORCH_ALLOW_TF32_CUBLAS_OVERRIDE")
_PRINT_NVIDIA_PACKAGES = "import nvidia; print(*nvidia.__path__, sep='\\n')"
# No short program may use up the time of those after it by hanging.
_PROGRAM_SECONDS = 90


def soon(deadline: float) -> float:
    """The deadline for one short program, in a part that has `deadline`."""
    return min(deadline, time.monotonic() + _PROGRAM_SECONDS)


class Machine:
    """Whatever it starts is stopped when `cleanup` closes."""

    def __init__(
        self, bundle: Path, scratch: Path, options: Options, log: Log, cleanup: ExitStack
    ) -> None:
        self.bundle, self.scratch, self.options, self.log = bundle, scratch, options, log
        self.cores = len(os.sched_getaffinity(0))
        self._cleanup = cleanup
        self._inherited = {k: v for k, v in os.environ.items() if k not in _TF32_OVERRIDES}
        self._ours = dict(self._inherited)
        if not options.keep_cache:
            self._ours["XDG_CACHE_HOME"] = str(scratch / "cache")
        self._library_path = self._find_library_path() if options.on_gpu else []
        if self._library_path:
            self._ours["LD_LIBRARY_PATH"] = ":".join(self._library_path)

    def start_ours(self, program: str, *words: str) -> Process:
        command = [str(self.bundle / "bin" / program), *words, "--device", self.options.device]
        return self._start(command, self._ours)

    def train_step(self, deadline: float, *words: str) -> Record:
        process = self.start_ours("train_step", *words, f"--threads={self.cores}")
        return parse_record(process.finish(soon(deadline)))

    def start_peer(self, *words: str, serves: bool = False, **variables: str) -> Process:
        command = peers_command(self.options.python, *words)
        return self._start(command, self._inherited | variables, serves=serves)

    def driver_version(self, deadline: float) -> str:
        query = ["nvidia-smi", "--query-gpu=driver_version", "--format=csv,noheader"]
        with suppress(ProgramError):
            return self._start(query, self._inherited).finish(deadline).partition("\n")[0]
        return "unknown"

    def nvidia_libraries(self) -> dict[str, str | None]:
        """Where our programs find each library, or None if that is left to the system."""
        folders = [Path(folder) for folder in self._library_path]
        return {
            name: next((str(f / name) for f in folders if (f / name).exists()), None)
            for name in _NVIDIA_LIBRARIES
        }

    def _find_library_path(self) -> list[str]:
        """PyTorch's copies come before the toolkit's, so that both sides use the same ones."""
        folders = os.environ.get("LD_LIBRARY_PATH", "").split(":")
        with suppress(ProgramError):
            query = self._start(
                [self.options.python, "-c", _PRINT_NVIDIA_PACKAGES], self._inherited
            )
            for package in query.finish(time.monotonic() + 20).splitlines():
                folders += sorted(map(str, Path(package).glob("*/lib")))
        folders.append(f"{os.environ.get('CUDA_HOME') or '/usr/local/cuda'}/lib64")
        return [folder for folder in folders if folder]

    def _start(
        self, command: list[str], environment: Mapping[str, str], *, serves: bool = False
    ) -> Process:
        process = Process(command, environment, self.log, serves=serves)
        self._cleanup.callback(process.stop)
        return process
