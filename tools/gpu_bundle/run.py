#!/usr/bin/env python3
"""The bundle's one script, which is installed as `run`. See `run --help`."""

import sys
from pathlib import Path

if __name__ == "__main__":
    bundle = Path(__file__).resolve().parent
    sys.dont_write_bytecode = True
    sys.path[:0] = [str(bundle / "share/python"), str(bundle / "share/python/benchmarks")]
    from tools.gpu_bundle.runner.main import main

    sys.exit(main(bundle))
