"""./dev gpu-bundle: builds an archive that tests and times a GPU on a machine with no build tools.

Unpack it there and start cotangent-gpu-bundle/run.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tools.gpu_bundle.archive import write_archive
from tools.package.runtime import build_runtime, install_runtime
from tools.workspace import CACHE, ROOT

_NAME = "cotangent-gpu-bundle"
_MAX_BYTES = 50_000_000
_PROGRAMS = ["//cli:cotangent", "//benchmarks:train_step", "//examples:classify"]
_SCRIPTS = [
    "benchmarks/*.py",
    "tools/__init__.py",
    "tools/gpu_bundle/__init__.py",
    "tools/gpu_bundle/runner/*.py",
]


def _git(*words: str) -> str:
    return subprocess.check_output(["git", "-C", ROOT, *words], text=True).strip()


def _commit() -> str:
    if not (ROOT / ".git").exists():
        return "unknown"
    dirty = "-dirty" if _git("status", "--porcelain") else ""
    return _git("rev-parse", "--short=12", "HEAD") + dirty


def _assemble(bundle: Path, commit: str) -> None:
    install_runtime(_PROGRAMS, bundle)
    share = bundle / "share"
    for pattern in _SCRIPTS:
        for script in ROOT.glob(pattern):
            copy = share / "python" / script.relative_to(ROOT)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(script, copy)
    shutil.copyfile(ROOT / "examples/data/digits.csv.gz", share / "digits.csv.gz")
    # The data's licence asks for this credit.
    shutil.copyfile(ROOT / "examples/data/README.md", share / "digits.md")
    (share / "commit").write_text(commit + "\n")
    shutil.copyfile(ROOT / "tools/gpu_bundle/run.py", bundle / "run")
    (bundle / "run").chmod(0o755)


def main() -> int:
    argparse.ArgumentParser(prog="./dev gpu-bundle", description=__doc__).parse_args()
    commit = _commit()
    archive = ROOT / f"dist/{_NAME}.tar.xz"
    # After a failure, an older archive must not be taken for this one.
    archive.unlink(missing_ok=True)
    if status := build_runtime(_PROGRAMS):
        return status
    with tempfile.TemporaryDirectory() as folder:
        bundle, packed = Path(folder, _NAME), Path(folder, archive.name)
        _assemble(bundle, commit)
        write_archive(bundle, packed, CACHE / "gpu-bundle")
        size = packed.stat().st_size
        if size >= _MAX_BYTES:
            raise SystemExit(f"The bundle has {size:,} bytes, and must stay under {_MAX_BYTES:,}.")
        archive.parent.mkdir(exist_ok=True)
        shutil.move(packed, archive)
    print(f"wrote {archive}: {size / 1e6:.1f} MB, from commit {commit}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
