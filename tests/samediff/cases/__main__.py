"""python -m tests.samediff.cases: writes data/FAMILY.txt from FAMILY.py. It needs only NumPy."""

import importlib
from pathlib import Path

from . import table

_FAMILIES = "unary binary reductions shapes indexing generators linalg layers windows images"

for family in _FAMILIES.split():
    table.LINES.clear()
    importlib.import_module(f"{__package__}.{family}")
    header = f"# Written by python -m tests.samediff.cases, from {family}.py."
    path = Path(__file__).parents[1] / "data" / f"{family}.txt"
    path.write_text("\n".join([header, *table.LINES, ""]))
