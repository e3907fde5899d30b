"""The exported C on other processors, through Debian's cross compilers and QEMU."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from tools.workspace import ROOT

# Debian's package for each program.
_PACKAGES = {
    "cc": "gcc",
    "aarch64-linux-gnu-gcc": "gcc-aarch64-linux-gnu",
    "arm-none-eabi-gcc": "gcc-arm-none-eabi libnewlib-arm-none-eabi",
    "qemu-aarch64": "qemu-user",
}
_CORTEX_M4 = "arm-none-eabi-gcc -mcpu=cortex-m4 -mthumb -mfloat-abi=hard -mfpu=fpv4-sp-d16 -Os"

# What tests/codegen reads.
TOOLCHAINS = {
    "C in every type": {"COTANGENT_TEST_CC": "cc -O1", "COTANGENT_TEST_EVERY_TYPE": "1"},
    "C on aarch64": {
        "COTANGENT_TEST_CC": "aarch64-linux-gnu-gcc -O2 -static",
        "COTANGENT_TEST_EMULATOR": "qemu-aarch64",
    },
}


def require_programs() -> None:
    if missing := [package for name, package in _PACKAGES.items() if not shutil.which(name)]:
        raise SystemExit(f"--c needs more programs. On Debian: apt-get install {' '.join(missing)}")


def run_tests(tests: Path, variables: dict[str, str]) -> bool:
    """In two halves, side by side."""
    settings = os.environ | variables | {"GTEST_TOTAL_SHARDS": "2", "OMP_NUM_THREADS": "1"}
    halves = [
        subprocess.Popen([tests, "--gtest_brief=1"], env=settings | {"GTEST_SHARD_INDEX": half})
        for half in "01"
    ]
    statuses = [half.wait() for half in halves]
    return not any(statuses)


def link_controller(example: Path) -> bool:
    """Prints the sizes of the controller for a Cortex-M4, alone and in a whole program."""
    firmware = ROOT / "examples/control/firmware.c"
    compiler = f"{_CORTEX_M4} -std=c99 -Wall -Wextra -Wdouble-promotion -Werror -I."
    libraries = "-lm --specs=nano.specs --specs=nosys.specs"
    commands = [
        str(example),
        f"{compiler} -fstack-usage -c controller.c && cat controller.su",
        f"{compiler} {firmware} controller.o {libraries} -Wl,--gc-sections -o firmware.elf",
        "arm-none-eabi-size controller.o firmware.elf",
    ]
    with tempfile.TemporaryDirectory() as scratch:
        return subprocess.call(" && ".join(commands), shell=True, cwd=scratch) == 0
