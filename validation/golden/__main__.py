"""./dev golden: writes data/FAMILY.txt from families/FAMILY.py."""

import argparse
import importlib
from pathlib import Path

import torch

from validation.golden.cases import Cases

_HERE = Path(__file__).parent


def main() -> None:
    """Writes the families that the command line names, or all."""
    known = sorted(path.stem for path in (_HERE / "families").glob("[a-z]*.py"))
    parser = argparse.ArgumentParser(prog="./dev golden")
    parser.add_argument("families", nargs="*", metavar="FAMILY", help=", ".join(known))
    torch.set_default_dtype(torch.float64)
    for family in parser.parse_args().families or known:
        if family not in known:
            parser.error(f"there is no family {family}; there are {', '.join(known)}")
        cases = Cases()
        importlib.import_module(f"validation.golden.families.{family}").add(cases)
        header = f"# Written by ./dev golden from families/{family}.py."
        (_HERE / "data" / f"{family}.txt").write_text("\n".join([header, *cases.lines, ""]))


main()
