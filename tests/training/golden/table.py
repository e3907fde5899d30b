"""A file has a line for each array: its name, a colon, and nested lists."""

from pathlib import Path
from typing import Any

import numpy as np


def write(name: str, source: str, arrays: dict[str, Any]) -> None:
    lines = [f"# Written by `./dev golden --training`, with {source}."]
    lines += [f"{key}: {np.asarray(value, dtype=float).tolist()}" for key, value in arrays.items()]
    (Path(__file__).parent.parent / "data" / name).write_text("\n".join(lines) + "\n")
