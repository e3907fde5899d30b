"""./dev docs: runs Doxygen on the headers that cotangent.h reaches."""

import argparse
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tools.includes import reachable_files
from tools.package import VERSION
from tools.reference.header import Header, read_header
from tools.reference.markup import block, group_of, markup, prose
from tools.workspace import ROOT

_UMBRELLA = ROOT / "cotangent.h"
_OUTPUT = ROOT / "dist/docs"


def public_headers() -> dict[Path, Header]:
    """By their paths in the checkout."""
    headers = {}
    for file in sorted(reachable_files(_UMBRELLA) - {_UMBRELLA}):
        try:
            headers[file.relative_to(ROOT)] = read_header(file.read_text(encoding="utf-8"))
        except ValueError as error:
            raise SystemExit(f"{file}: {error}") from error
    return {path: header for path, header in headers.items() if not header.is_internal}


def function_names(headers: dict[Path, Header]) -> set[str]:
    """Those of `namespace cotangent` itself, which a comment anywhere in the API can refer to."""
    names = {
        member.function_name
        for header in headers.values()
        for namespace in header.declarations
        if namespace.code == "namespace cotangent {"
        for member in namespace.members
    }
    return {name for name in names if name and name.isidentifier()}


def page(path: Path, text: list[str]) -> str:
    """The page of a folder or a header, inside that of the folder around it."""
    lines = [f"@defgroup {group_of(path)} {path}"]
    if path.parent.name:
        lines.append(f"@ingroup {group_of(path.parent)}")
    return block(lines + text) + "\n"


def outline(headers: dict[Path, Header]) -> str:
    """The front page, and a page for each folder and each header."""
    folders = sorted({folder for path in headers for folder in path.parents if folder.name})
    umbrella = read_header(_UMBRELLA.read_text(encoding="utf-8"))
    front = ["@mainpage", prose(" ".join(umbrella.comment)), ""]
    front += ["@code{.cpp}", "#include <cotangent/cotangent.h>", "@endcode", "<table>"]
    for folder in folders:
        links = [
            f'@ref {group_of(path)} "{path.stem}"' for path in headers if path.parent == folder
        ]
        if links:
            front.append(f"<tr><td>@ref {group_of(folder)} </td><td>{', '.join(links)}</td></tr>")
    pages = [block([*front, "</table>"]) + "\n"]
    pages += [page(folder, []) for folder in folders]
    pages += [page(path, markup(header.comment)) for path, header in headers.items()]
    return "".join(pages)


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev docs", description=__doc__)
    parser.add_argument("--doxygen", required=True, help=argparse.SUPPRESS)
    options = parser.parse_args()

    headers = public_headers()
    shutil.rmtree(_OUTPUT, ignore_errors=True)
    _OUTPUT.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as folder:
        pages = Path(folder, "outline.dox")
        pages.write_text(outline(headers), encoding="utf-8")
        settings = {
            "REFERENCE_VERSION": VERSION,
            "REFERENCE_OUTLINE": str(pages),
            "REFERENCE_HEADERS": " ".join(map(str, headers)),
            "REFERENCE_FUNCTIONS": " ".join(function_names(headers)),
            "REFERENCE_PYTHON": shlex.quote(sys.executable),
        }
        command = [options.doxygen, "tools/reference/Doxyfile"]
        status = subprocess.run(
            command, cwd=ROOT, env=os.environ | settings, check=False
        ).returncode
    if status == 0:
        print(f"wrote {_OUTPUT / 'index.html'}, from {len(headers)} headers")
    return status


if __name__ == "__main__":
    sys.exit(main())
