#!/usr/bin/env bash
# Runs a command with the stand-ins in the place of NVIDIA's libraries, and an empty kernel cache.
LD_LIBRARY_PATH=$PWD/tests/cuda/stand_ins XDG_CACHE_HOME=$TEST_TMPDIR/cache exec "$@"
