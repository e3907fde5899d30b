"""Starts programs, holds them to deadlines, and logs what they print.

A deadline is a value of `time.monotonic()`.
"""

import json
import os
import select
import shlex
import signal
import subprocess
import tempfile
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import IO

from engines import Record

from .log import Log


class ProgramError(Exception):
    """A program gave no usable result."""


class TimeLimitError(ProgramError):
    def __init__(self) -> None:
        super().__init__("timed out")


def parse_record(text: str) -> Record:
    try:
        return dict(json.loads(text))
    except (TypeError, ValueError):
        raise ProgramError(f"printed no JSON object, but {text[:200]!r}") from None


def _seconds_until(deadline: float) -> float:
    return max(0, deadline - time.monotonic())


def _contents(file: IO[bytes]) -> str:
    file.seek(0)
    return file.read().decode(errors="replace")


class Process:
    """A running program. Its output goes to files, so it never waits for a reader.

    With `serves`, its standard input and output are pipes instead, for `ask` and `reply`.
    """

    def __init__(
        self, command: list[str], environment: Mapping[str, str], log: Log, *, serves: bool = False
    ) -> None:
        self._command, self._log, self._start = command, log, time.monotonic()
        self._stopped = False
        self.output = self.errors = ""
        self._files = tempfile.TemporaryFile(), tempfile.TemporaryFile()  # noqa: SIM115
        try:
            # A group of its own, so that `stop` reaches the compilers that it starts.
            self._process = subprocess.Popen(
                command,
                bufsize=0,
                env=environment,
                stdin=subprocess.PIPE if serves else subprocess.DEVNULL,
                stdout=subprocess.PIPE if serves else self._files[0],
                stderr=self._files[1],
                start_new_session=True,
            )
        except OSError as error:
            raise ProgramError(f"cannot start {command[0]}: {error.strerror}") from None

    @property
    def status(self) -> int | None:
        return self._process.returncode

    def finish(self, deadline: float, allowed: tuple[int, ...] = (0,)) -> str:
        """Waits for the program to end with an allowed status, and returns its output."""
        try:
            self._process.wait(_seconds_until(deadline))
        except subprocess.TimeoutExpired:
            raise TimeLimitError from None
        finally:
            self.stop()
        if self.status not in allowed:
            raise self._failure()
        return self.output

    def ask(self, deadline: float) -> Record:
        assert self._process.stdin
        # If the program has ended, `reply` tells why.
        with suppress(BrokenPipeError):
            self._process.stdin.write(b"\n")
        return self.reply(deadline)

    def reply(self, deadline: float) -> Record:
        """The next line of output. A program that gives none in time is stopped."""
        assert self._process.stdout
        if not select.select([self._process.stdout], [], [], _seconds_until(deadline))[0]:
            self.stop()
            raise TimeLimitError
        if line := self._process.stdout.readline():
            return parse_record(line.decode(errors="replace"))
        # The pipe may close before the program has printed its last words.
        self.finish(min(deadline, time.monotonic() + 10))
        raise self._failure()

    def stop(self) -> None:
        """Ends the program and its children, and logs its output."""
        if self._stopped:
            return
        self._stopped = True
        with suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)
        # A program that is stuck in the driver outlives even this signal.
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(5)
        self.output, self.errors = map(_contents, self._files)
        for file in self._files:
            file.close()
        ending = f"status {self.status} after {time.monotonic() - self._start:.1f} s"
        self._log.record(f"$ {shlex.join(self._command)}", self.output, self.errors, ending)

    def _failure(self) -> ProgramError:
        last_lines = (self.errors.strip() or self.output.strip()).splitlines()[-8:]
        status = self.status or 0
        how = f"status {status}" if status >= 0 else f"signal {-status}"
        return ProgramError("\n    ".join([f"ended with {how}", *(s[:300] for s in last_lines)]))
