"""The table that ends a run."""

from engines import OURS, Record

from .options import PART_SECONDS, Options
from .speed import COMPILED, EAGER

_CPU_WARNING = "CPU MODE: this only tries the bundle out, and is NO GPU RESULT."
_HEADINGS = ["workload", "batch", "ours, ms", "eager", "compiled", "ours/eager", "target"]


def _row(cells: list[str]) -> str:
    return f"{cells[0]:<12}" + "".join(f"{cell:>12}" for cell in cells[1:])


def _time(engine: Record | None) -> str:
    if engine is None:
        return "-"
    if engine["median_ms"] is None:
        return "failed" if engine["failed"] else "timed out"
    return f"{engine['median_ms']:.4g}"


def _workload_row(name: str, result: Record) -> str:
    times = [_time(result["engines"].get(engine)) for engine in (OURS, EAGER, COMPILED)]
    ratio = f"{result['ratio_to_eager']:.3f}" if result["ratio_to_eager"] else "-"
    verdict = "-"
    if result["target_met"] is not None:
        verdict = f"{result['target']:.2f} {'met' if result['target_met'] else 'MISSED'}"
    return _row([name, str(result["batch"]), *times, ratio, verdict])


def _speed_lines(speed: Record, options: Options) -> list[str]:
    workloads = speed["workloads"]
    lines = ["", _row(_HEADINGS), *(_workload_row(*item) for item in workloads.items()), ""]
    engines = [engine for result in workloads.values() for engine in result["engines"].values()]
    counts = sorted({len(engine["rounds_ms"]) for engine in engines if engine["median_ms"]})
    rounds = " or ".join(map(str, counts)) or "no"
    precision = "TF32" if options.tf32 else "float32"
    lines.append(f"Medians of {rounds} rounds in {precision}, beside {speed['peer'] or 'nothing'}.")
    for name, result in workloads.items():
        if any(other["median_ms"] is None for other in result["other_layouts"]):
            lines.append(f"{name}: PyTorch was not timed in every layout.")
    return lines


def format_table(results: Record, options: Options) -> str:
    lines = [] if options.on_gpu else [_CPU_WARNING]
    lines += [f"{key:<12}{results[key]}" for key in ("device", "driver", "commit")]
    for part in PART_SECONDS:
        result = results.get(part)
        text = result["summary"].partition("\n")[0] if result else "not run"
        lines.append(f"{part:<12}{'FAILED: ' if result and not result['passed'] else ''}{text}")
    if "workloads" in results.get("speed", {}):
        lines += _speed_lines(results["speed"], options)
    return "\n".join(lines)
