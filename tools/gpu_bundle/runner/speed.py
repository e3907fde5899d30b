"""The part that times a training step of each workload beside PyTorch's."""

import math
import time

from engines import OURS, Record

from .contenders import Contender, Ours, Peer
from .machine import Machine

EAGER, COMPILED = "torch", "torch-compile"

_CONVOLUTIONAL = ("lenet", "resnet20")
_LAYOUTS = ("channels-last", "contiguous")
# The most that our time may be, as a share of eager PyTorch's. For the other workloads it is 1.
_TARGETS = {"tiny_mlp": 1 / 3, "pinn": 1 / 3}
# The share of this part's time for which late workers are awaited.
_WAITING_SHARE = 0.4


def _fastest(contenders: list[Contender]) -> Contender:
    return min(contenders, key=lambda contender: contender.median_ms() or math.inf)


class Speed:
    """PyTorch's workers start at once, and so warm up during the parts before this one."""

    def __init__(self, machine: Machine) -> None:
        options = machine.options
        self._machine = machine
        self._engines = [OURS, EAGER] if options.no_compile else [OURS, EAGER, COMPILED]
        self._peers = [
            Peer(machine, engine, name, layout)
            for name in options.workloads
            for engine in self._engines[1:]
            for layout in (_LAYOUTS if name in _CONVOLUTIONAL else [None])
        ]
        self._contenders: dict[str, list[Contender]] = {
            name: [Ours(machine, name), *(peer for peer in self._peers if peer.workload == name)]
            for name in options.workloads
        }

    def run(self, deadline: float) -> Record:
        """Nothing else may be running by now, apart from the workers."""
        now = time.monotonic()
        for peer in self._peers:
            peer.await_idle(now + _WAITING_SHARE * (deadline - now))
        self._machine.log.progress("PyTorch's workers are idle")
        # Rounds are outermost, so that a lack of time costs rounds before it costs workloads.
        for round_number in range(1, self._machine.options.rounds + 1):
            for name in self._contenders:
                self._time_in_turn(name, round_number, deadline)
        return self._results()

    def _time_in_turn(self, name: str, round_number: int, deadline: float) -> None:
        for contender in self._contenders[name]:
            contender.time_once(deadline)
        timed = [c for c in self._contenders[name] if not c.error]
        if times := ", ".join(f"{c.engine} {c.times_ms[-1]:.4g}" for c in timed):
            self._machine.log.progress(f"round {round_number}, {name}, ms: {times}")

    def _results(self) -> Record:
        results = {name: self._result(name) for name in self._contenders}
        failed = [name for name, result in results.items() if result["engines"][OURS]["failed"]]
        met = sum(result["target_met"] is True for result in results.values())
        summary = f"{met} of {len(results)} targets met"
        if not self._machine.options.on_gpu:
            summary = "the targets do not apply to a CPU"
        if failed:
            summary += f"; our step failed on {', '.join(failed)}"
        peer = next((peer.description for peer in self._peers if peer.description), None)
        return {"passed": not failed, "summary": summary, "peer": peer, "workloads": results}

    def _result(self, name: str) -> Record:
        contenders, options = self._contenders[name], self._machine.options
        best = {e: _fastest([c for c in contenders if c.engine == e]) for e in self._engines}
        ours, eager = best[OURS].median_ms(), best[EAGER].median_ms()
        ratio = ours / eager if ours and eager else None
        target = _TARGETS.get(name, 1)
        return {
            "batch": options.batch_size(name),
            "engines": {engine: contender.record() for engine, contender in best.items()},
            "other_layouts": [c.record() for c in contenders if c not in best.values()],
            "ratio_to_eager": ratio,
            "target": target,
            "target_met": ratio <= target if ratio and options.on_gpu else None,
        }
