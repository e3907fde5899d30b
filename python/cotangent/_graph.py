"""A loaded graph."""

import operator
from collections.abc import Iterator, Mapping, Sequence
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


@dataclass(frozen=True)
class NarrowReport:
    """What `Graph.narrow` did. `errors` has each output's largest absolute and relative error."""

    bytes_before: int
    bytes_after: int
    errors: dict[str, tuple[float, float]]
    text: str

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class WeightsReport:
    """What `Graph.load_weights` did, by name."""

    loaded: list[str]
    missing: list[str]
    unexpected: list[str]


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

    @property
    def metadata(self) -> dict[str, str]:
        """A copy of the text that is saved with the model. Assign to change it."""
        return self._graph.metadata()

    @metadata.setter
    def metadata(self, entries: Mapping[str, str]) -> None:
        self._graph.set_metadata(dict(entries))

    def save(self, path: Path, outputs: Names = ()) -> None:
        """Writes ONNX if the name ends in .onnx, and otherwise the native format.

        An ONNX model has LoRA's adapters merged, and may be given other `outputs`.
        """
        self._graph.save(path, _listed(outputs))

    def save_changes(self, path: Path) -> None:
        """The native format, without the frozen arrays of the file that the graph came from."""
        self._graph.save_changes(path)

    def load_weights(self, path: Path, *, partial: bool = False) -> WeightsReport:
        """Sets the weights by name or by PyTorch's path, from a file or a folder from the hub."""
        return WeightsReport(*self._graph.load_weights(path, partial))

    def save_weights(self, path: Path) -> None:
        """As .safetensors or .npz, by their names."""
        self._graph.save_weights(path)

    def match(self, pattern: str) -> list[str]:
        """The names of the variables whose name or path fits. In a pattern, * is any text."""
        return self._graph.match(pattern)

    def path_of(self, name: str) -> str:
        """The path that PyTorch gave a weight or a value, and otherwise its name."""
        return self._graph.path_of(name)

    def _set_frozen(self, patterns: Names, frozen: bool) -> list[str]:
        found = (self._graph.set_frozen(pattern, frozen) for pattern in _listed(patterns))
        return list(dict.fromkeys(name for names in found for name in names))

    def freeze(self, patterns: Names = "*") -> list[str]:
        """Keeps weights from training, by name, module or pattern. Returns their names."""
        return self._set_frozen(patterns, True)

    def unfreeze(self, patterns: Names) -> list[str]:
        """Lets those weights train. Returns their names."""
        return self._set_frozen(patterns, False)

    def set_seed(self, seed: int) -> None:
        """Chooses what random ops, such as dropout, draw in training and in later runs."""
        self._graph.set_seed(_checked_seed(seed))
        self._sessions = {}

    def add_loss(self, kind: str, output: str | None = None, label: str = "label") -> str:
        """Makes a standard loss on an output the graph's loss, and returns its name.

        `kind` is "cross-entropy", "soft-cross-entropy", "binary-cross-entropy", "mse", "mae" or
        "huber". The labels are fed to a new input, which is named `label`.
        """
        if output is None:
            floats = [name for name, x in self.outputs.items() if "float" in x.dtype and x.shape]
            if len(floats) != 1:
                raise Error(f"name the output that the loss judges; the likely ones are {floats}.")
            output = floats[0]
        self._sessions = {}
        return self._graph.add_loss(kind, output, label)

    def with_lora(
        self,
        rank: int = 8,
        weights: Names = (),
        *,
        alpha: float | None = None,
        dropout: float = 0,
        also_train: Names = (),
        seed: int = 0,
    ) -> "Graph":
        """A copy in which only low-rank adapters train, by default of every dense layer."""
        scale = rank if alpha is None else alpha
        return Graph(
            self._graph.with_lora(
                rank, _listed(weights), scale, dropout, _listed(also_train), _checked_seed(seed)
            )
        )

    def merge_lora(self) -> "Graph":
        """A copy in which each adapter has been added to its weight."""
        return Graph(self._graph.merge_lora())

    def narrow(
        self,
        dtype: str,
        feeds: Feeds | None = None,
        *,
        block_size: int | None = None,
        exclude: Names = (),
        weights_only: bool = False,
        trainable: bool = False,
        batch_size: int = 8,
    ) -> tuple["Graph", NarrowReport]:
        """A copy whose weights are stored as "float16", "bfloat16", "int8" or "int4".

        The outputs are compared on `feeds`, which for int8 also calibrate the activations.
        """
        rows, patterns = feeds_to_core(feeds), _listed(exclude)
        graph, report = self._graph.narrow(
            dtype, rows, block_size, patterns, weights_only, trainable, batch_size
        )
        return Graph(graph), NarrowReport(*report)

    def with_new_head(self, outputs: int, head: str = "", *, seed: int = 0) -> "Graph":
        """A copy with a fresh last layer, or a fresh last layer in the module `head`."""
        return Graph(self._graph.with_new_head(outputs, head, _checked_seed(seed)))

    def cut_at(self, value: str) -> "Graph":
        """A copy of the rest of the model, in which that value is an input."""
        return Graph(self._graph.cut_at(value))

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

    def _mode(self, training: bool | None) -> bool:
        return self._graph.runs_in_training_mode() if training is None else training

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
        training: bool | None = None,
        seed: int | None = None,
    ) -> Results:
        """Computes the named variables, by default the graph's outputs.

        `seed` chooses what random ops draw in this call. The graph keeps its own seed.
        """
        names = self._graph.outputs() if outputs is None else _listed(outputs)
        session, _ = self._session((device, threads, self._mode(training), seed is not None))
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
        training: bool | None = None,
        seed: int | None = None,
    ) -> Results:
        """The gradients of the sum of the loss, by default for the trainable weights."""
        names = self._graph.weights() if wrt is None else _listed(wrt)
        options = device, threads, self._mode(training), seed is not None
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


def load(path: Path, base: Path | None = None) -> Graph:
    """Reads a .ctg file, an ONNX model or a SameDiff graph.

    `base` is where the base model is now, for a checkpoint that holds only adapters.
    """
    return Graph(core.Graph.load(path, base or ""))
