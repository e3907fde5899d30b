"""A loaded graph."""

import operator
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from os import PathLike
from typing import Any

from numpy.typing import ArrayLike, NDArray

from cotangent._array import Array, Feeds, feeds_to_core, to_core, to_numpy
from cotangent._native import Error, core

Path = str | PathLike[str]
Names = str | Sequence[str]
Results = dict[str, NDArray[Any]]

_MOST_SESSIONS = 16


def _listed(names: Names) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _checked_seed(seed: int | None) -> int:
    number = 0 if seed is None else operator.index(seed)
    if not 0 <= number < 2**64:
        raise Error(f"a seed must be from 0 to 2**64 - 1, not {number}.")
    return number


@dataclass(frozen=True)
class Type:
    """A size that is not fixed is a name, such as "batch", or a formula of names."""

    dtype: str
    shape: tuple[int | str, ...]


@dataclass(frozen=True)
class Report:
    """The result of a gradient check. It is true if the check passed."""

    ok: bool
    text: str

    def __bool__(self) -> bool:
        return self.ok

    def __str__(self) -> str:
        return self.text


class Graph:
    """What `load` gives. Variables go by name, and feeds are converted to their inputs' types."""

    def __init__(self, graph: core.Graph) -> None:
        """For the package's own use."""
        self._graph = graph
        self._sessions: dict[object, tuple[core.Session, list[str]]] = {}

    def _types(self, names: list[str]) -> dict[str, Type]:
        types = map(self._graph.type_of, names)
        return {
            name: Type(dtype, tuple(shape))
            for name, (dtype, shape) in zip(names, types, strict=True)
        }

    @property
    def inputs(self) -> dict[str, Type]:
        return self._types(self._graph.inputs())

    @property
    def outputs(self) -> dict[str, Type]:
        return self._types(self._graph.outputs())

    @property
    def losses(self) -> dict[str, Type]:
        return self._types(self._graph.losses())

    @property
    def weights(self) -> dict[str, Type]:
        """The trainable variables."""
        return self._types(self._graph.weights())

    def __str__(self) -> str:
        return self._graph.summary()

    def save(self, path: Path) -> None:
        """Writes ONNX if the name ends in .onnx, and otherwise the native format."""
        self._graph.save(path)

    def get(self, name: str) -> NDArray[Any]:
        """A copy of a variable or a constant."""
        return to_numpy(self._graph.get(name))

    def set(self, name: str, value: ArrayLike | Array) -> None:
        self._graph.set(name, to_core(value))

    @contextmanager
    def editing(self, name: str) -> Iterator[NDArray[Any]]:
        """A variable's own memory, to change inside the block, while nothing runs the graph."""
        memory = self._graph.memory_of(name)
        view = to_numpy(memory)
        try:
            yield view
        finally:
            self.set(name, view) if memory.dtype == "bfloat16" else self._graph.written(memory)
            view.flags.writeable = False

    def _losses(self, loss: Names | None) -> list[str]:
        if loss is not None:
            return _listed(loss)
        floats = [name for name, kind in self.outputs.items() if "float" in kind.dtype]
        if not self.losses and len(floats) != 1:
            raise Error(f"the graph stores no loss. Name one; its float outputs are {floats}.")
        return list(self.losses) or floats

    def _session(
        self,
        options: tuple[str, int, bool, bool],
        losses: Sequence[str] = (),
        wrt: Sequence[str] = (),
    ) -> tuple[core.Session, list[str]]:
        """A session, and with losses the names that their gradients have in it."""
        key = options, tuple(losses), tuple(wrt)
        if (found := self._sessions.get(key)) is None:
            graph, names = self._graph.with_gradients(losses, wrt) if losses else (self._graph, [])
            found = core.Session(graph, *options), names
            self._sessions = dict([*self._sessions.items(), (key, found)][-_MOST_SESSIONS:])
        return found

    def run(
        self,
        feeds: Feeds | None = None,
        outputs: Names | None = None,
        *,
        device: str = "cpu",
        threads: int = 0,
        training: bool = False,
        seed: int | None = None,
    ) -> Results:
        """Computes the named variables, by default the graph's outputs.

        `seed` chooses what random ops draw in this call. The graph keeps its own seed.
        """
        names = self._graph.outputs() if outputs is None else _listed(outputs)
        session, _ = self._session((device, threads, training, seed is not None))
        results = session.run(feeds_to_core(feeds), names, _checked_seed(seed))
        return dict(zip(names, map(to_numpy, results), strict=True))

    def grad(
        self,
        feeds: Feeds | None = None,
        loss: Names | None = None,
        wrt: Names | None = None,
        *,
        device: str = "cpu",
        threads: int = 0,
        training: bool = False,
        seed: int | None = None,
    ) -> Results:
        """The gradients of the sum of the loss, by default for the trainable weights."""
        names = self._graph.weights() if wrt is None else _listed(wrt)
        options = device, threads, training, seed is not None
        session, gradients = self._session(options, self._losses(loss), names)
        results = session.run(feeds_to_core(feeds), gradients, _checked_seed(seed))
        return dict(zip(names, map(to_numpy, results), strict=True))

    def check(
        self,
        feeds: Feeds | None = None,
        loss: Names | None = None,
        wrt: Names | None = None,
        *,
        order: int = 1,
        device: str = "cpu",
    ) -> Report:
        """Holds the gradients to finite differences, by default for all that the loss needs."""
        names = None if wrt is None else _listed(wrt)
        return Report(
            *self._graph.check(feeds_to_core(feeds), self._losses(loss), names, order, device)
        )


def load(path: Path) -> Graph:
    """Reads a .ctg file, an ONNX model or a SameDiff graph."""
    return Graph(core.Graph.load(path))
