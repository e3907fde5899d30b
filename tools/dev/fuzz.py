"""./dev fuzz: runs libFuzzer on the readers, under ASan and UBSan."""

import argparse
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from tools.workspace import BAZEL, BAZEL_BIN, CACHE, ROOT

_TARGETS = ["native", "onnx", "samediff", "nd4j", "npy", "npz", "safetensors", "csv", "idx"]
_HOME = CACHE / "fuzz"
_SANITIZERS = {
    "UBSAN_OPTIONS": "print_stacktrace=1",
    "OMP_NUM_THREADS": "1",
}


def build() -> Path:
    """Writes the seeds, and returns the fuzzer."""
    subprocess.check_call([BAZEL, "build", "//tests/fuzz:write_seeds"])
    subprocess.check_call([BAZEL_BIN / "tests/fuzz/write_seeds", _HOME / "seeds"])
    fuzzer = ["--config=fuzz", "//tests/fuzz:fuzzer"]
    subprocess.check_call([BAZEL, "build", *fuzzer])
    return (
        ROOT
        / subprocess.check_output([BAZEL, "cquery", "--output=files", *fuzzer], text=True).strip()
    )


def fuzz(fuzzer: Path, seconds: int, target: str) -> bool:
    """Goes on from the corpus of earlier runs, and tells whether it found nothing."""
    folder = _HOME / target
    (folder / "corpus").mkdir(parents=True, exist_ok=True)
    limits = [f"-max_total_time={seconds}", "-timeout=10", "-rss_limit_mb=4096", "-max_len=16384"]
    with (folder / "log").open("w") as log:
        status = subprocess.call(
            [fuzzer, *limits, "corpus", _HOME / "seeds" / target],
            cwd=folder,
            env=os.environ | _SANITIZERS | {"COTANGENT_FUZZ_TARGET": target},
            stdout=log,
            stderr=log,
        )
    text = (folder / "log").read_text(errors="replace")
    figures = re.findall(r"^#(\d+)\s.*cov: (\d+)", text, re.MULTILINE) or [("0", "0")]
    verdict = "no finding" if status == 0 else f"A FINDING, see {folder / 'log'}"
    print(f"{target}: {figures[-1][0]} inputs, {figures[-1][1]} edges, {verdict}")
    return status == 0


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev fuzz")
    parser.add_argument("targets", nargs="*", metavar="TARGET", help=", ".join(_TARGETS))
    parser.add_argument("--seconds", type=int, default=300, help="for each target")
    options = parser.parse_args()
    if set(options.targets) - set(_TARGETS) or options.seconds < 1:
        parser.error(f"give 1 second or more, and targets among {', '.join(_TARGETS)}")
    run = partial(fuzz, build(), options.seconds)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        clean = list(pool.map(run, options.targets or _TARGETS))
    return 0 if all(clean) else 1


if __name__ == "__main__":
    sys.exit(main())
