"""Reports a suite's outcomes, and holds them to the list of known misses."""

from collections.abc import Iterator
from pathlib import Path

# For each stage that a case reached, what went wrong, or "".
Outcome = dict[str, str]

_STAGES = {
    "values": "give ONNX's values",
    "gradient": "pass a gradient check",
    "export": "give the values when exported and loaded again",
    "runtime": "give the values when exported to ONNX Runtime",
}
_MISSES = Path(__file__).with_name("onnx_misses.txt")


def _known_misses() -> Iterator[tuple[str, str]]:
    for line in _MISSES.read_text(encoding="utf-8").splitlines():
        if line and not line.startswith("#"):
            stage, name = line.split()
            yield stage, name


def _surprises(outcomes: dict[str, Outcome]) -> Iterator[str]:
    known = set(_known_misses())
    for name, outcome in sorted(outcomes.items()):
        for stage in _STAGES:
            failure = outcome.get(stage)
            if failure and (stage, name) not in known:
                yield f"FAILED {stage} {name}: {' '.join(failure.split())[:600]}"
            # What ONNX Runtime makes of NaN and of rounding may depend on the processor.
            elif not failure and (stage, name) in known and stage != "runtime":
                yield f"NO LONGER MISSED {stage} {name}: take it out of {_MISSES.name}"


def report(suite: str, outcomes: dict[str, Outcome]) -> bool:
    """Whether the misses are exactly the known ones."""
    for stage, claim in _STAGES.items():
        if failures := [outcome[stage] for outcome in outcomes.values() if stage in outcome]:
            print(f"{suite}: {failures.count('')} of {len(failures)} {claim}")
    surprises = list(_surprises(outcomes))
    for surprise in surprises:
        print(surprise)
    return not surprises
