"""./dev conformance: runs the outside suites, whose files are not in the repository."""

import argparse
import subprocess
import sys
from pathlib import Path

from tools.workspace import BAZEL, BAZEL_BIN

from . import c_targets, misses, onnx_cases, op_table


def _built(package: str, program: str) -> Path:
    if subprocess.call([BAZEL, "build", f"//{package}:{program}"]):
        raise SystemExit(f"{program} could not be built.")
    return BAZEL_BIN / package / program


def _c_output() -> dict[str, bool]:
    from . import c_models  # Only that environment has PyTorch.

    c_targets.require_programs()
    tests = _built("tests/codegen", "codegen_test")
    return {
        "C of models": c_models.run(_built("cli", "cotangent")),
        "C for a Cortex-M4": c_targets.link_controller(_built("examples/control", "controller")),
    } | {name: c_targets.run_tests(tests, own) for name, own in c_targets.TOOLCHAINS.items()}


def _model_formats(args: argparse.Namespace) -> dict[str, bool]:
    runner = _built("tests/conformance/onnx", "run_cases")
    passed = {
        suite: misses.report(suite, onnx_cases.outcomes(runner, suite, args.cases))
        for suite in onnx_cases.SUITES
    }
    if args.cases == "*":
        outcomes = op_table.outcomes(_built("tests/conformance/onnx", "export_rows"))
        passed["our op table"] = misses.report("our op table", outcomes)
    if args.samediff:
        suite = _built("tests/conformance/samediff", "suite")
        passed["SameDiff"] = subprocess.call([suite, args.samediff]) == 0
    if args.models:
        from . import models, optimized_models  # Only that environment has PyTorch.

        passed["models"] = models.run(_built("cli", "cotangent"))
        passed["optimised models"] = optimized_models.run(_built("cli", "cotangent"))
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="./dev conformance", description=__doc__, allow_abbrev=False
    )
    add = parser.add_argument
    add("--cases", default="*", metavar="PATTERN", help="only ONNX's cases of these names")
    add("--samediff", type=Path, metavar="DIR", help="also SameDiff's sample files from DIR")
    add("--models", action="store_true", help="also real models, from the Hugging Face hub")
    add("--c", action="store_true", help="only the C output: on other processors, and of models")
    args = parser.parse_args()
    if args.samediff and not args.samediff.is_dir():
        parser.error(f"--samediff: {args.samediff} is not a folder")

    passed = _c_output() if args.c else _model_formats(args)
    print(", ".join(f"{suite} {'passed' if ok else 'FAILED'}" for suite, ok in passed.items()))
    return 0 if all(passed.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
