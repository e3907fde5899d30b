"""An engine with one workload, which can be timed again and again."""

import statistics
import time
from abc import ABC, abstractmethod

from engines import OURS, Record

from .machine import Machine, soon
from .processes import ProgramError, TimeLimitError

# Every compiling worker would otherwise start a compiler for each core.
_COMPILE_THREADS = 4


class Contender(ABC):
    """After its first failure it is timed no more."""

    def __init__(self, machine: Machine, engine: str, workload: str, layout: str | None) -> None:
        self.engine, self.workload, self.layout = engine, workload, layout
        self.times_ms: list[float] = []
        self.error: ProgramError | None = None
        self._machine = machine
        options = machine.options
        self._flags = [f"--batch={options.batch_size(workload)}", f"--seconds={options.seconds}"]
        self._flags += ["--tf32"] if options.tf32 else []

    @property
    def failed(self) -> bool:
        """Running out of time is no failure, and leaves the earlier rounds valid."""
        return self.error is not None and not isinstance(self.error, TimeLimitError)

    def median_ms(self) -> float | None:
        return statistics.median(self.times_ms) if self.times_ms and not self.failed else None

    def time_once(self, deadline: float) -> None:
        if self.error:
            return
        if time.monotonic() >= deadline:
            self.error = TimeLimitError()
            return
        try:
            self.times_ms.append(self._measure(deadline)["median_us"] / 1000)
        except ProgramError as error:
            self._give_up(error)

    def record(self) -> Record:
        return {
            "engine": self.engine,
            "layout": self.layout,
            "median_ms": self.median_ms(),
            "rounds_ms": self.times_ms,
            "failed": self.failed,
            "error": self.error and str(self.error),
        }

    @abstractmethod
    def _measure(self, deadline: float) -> Record: ...

    def _give_up(self, error: ProgramError) -> None:
        self.error = error
        name = " ".join(filter(None, [self.workload, self.engine, self.layout]))
        self._machine.log.progress(f"{name} {error}")


class Ours(Contender):
    def __init__(self, machine: Machine, workload: str) -> None:
        super().__init__(machine, OURS, workload, None)

    def _measure(self, deadline: float) -> Record:
        return self._machine.train_step(deadline, "time", self.workload, *self._flags)


class Peer(Contender):
    """A worker that starts at once and stays, because importing and compiling take so long."""

    def __init__(self, machine: Machine, engine: str, workload: str, layout: str | None) -> None:
        super().__init__(machine, engine, workload, layout)
        self.description: str | None = None
        words = [engine, workload, "--serve", *self._flags, f"--threads={machine.cores}"]
        words += [f"--device={machine.options.device}", *([f"--layout={layout}"] if layout else [])]
        threads = str(min(_COMPILE_THREADS, machine.cores))
        self._worker = machine.start_peer(
            *words, serves=True, TORCHINDUCTOR_COMPILE_THREADS=threads
        )

    def await_idle(self, deadline: float) -> None:
        """Afterwards the worker is either waiting to be timed, or gone."""
        try:
            self.description = self._worker.reply(deadline)["peer"]
        except ProgramError as error:
            self._give_up(error)

    def _measure(self, deadline: float) -> Record:
        return self._worker.ask(soon(deadline))
