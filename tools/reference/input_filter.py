"""Doxygen's input filter: prints a header's public part, with its comments as documentation."""

import itertools
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from tools.reference.header import Declaration, read_header
from tools.reference.markup import block, group_of, markup, prose
from tools.workspace import ROOT

_OPEN, _CLOSE = "/// @{\n\n", "\n/// @}\n\n"
_MACRO_WITH_VALUE = re.compile(r"#define \w+\W")


def share_comments(declarations: list[Declaration]) -> None:
    """Repeats a function's comment for those after it that it also describes.

    They are its overloads, and the rest of a paragraph of functions that has no other comment.
    """
    starts = itertools.accumulate(declaration.starts_paragraph for declaration in declarations)
    for _, pairs in itertools.groupby(zip(starts, declarations, strict=True), lambda pair: pair[0]):
        paragraph = [declaration for _, declaration in pairs]
        has_one_comment = not any(other.comment or other.note for other in paragraph[1:])
        for before, declaration in itertools.pairwise(paragraph):
            name = declaration.function_name
            if declaration.comment or declaration.note or not (name and before.function_name):
                continue
            if has_one_comment or name == before.function_name:
                declaration.comment = before.comment


def documented(declarations: list[Declaration], group: str, in_group: bool) -> Iterator[str]:
    """The declarations' text. Those of a namespace go on the header's page, which is `group`."""
    share_comments(declarations)
    in_section = False
    for declaration in declarations:
        code = declaration.code
        if in_section and (not code or declaration.is_label):
            in_section = False
            yield _CLOSE
        if not code:
            # A comment that stands alone is the heading of what follows it.
            in_section = True
            heading = prose(" ".join(line.strip() for line in declaration.comment).replace("`", ""))
            yield "\n" + block([f"@name {heading.replace('%', '')}"]) + _OPEN
        elif code.startswith("namespace"):
            yield f"{code}\n/// @addtogroup {group}\n{_OPEN}"
            yield from documented(declaration.members, group, in_group=True)
            yield f"{_CLOSE}{declaration.end}\n"
        elif not code.startswith("#") or _MACRO_WITH_VALUE.match(code):
            lines = markup(declaration.comment + ([declaration.note] if declaration.note else []))
            yield block(lines if in_group else [*lines, f"@ingroup {group}"]) + code + "\n"
            yield from documented(declaration.members, group, in_group=True)
            yield declaration.end + "\n"
    if in_section:
        yield _CLOSE


def main() -> None:
    file = Path(sys.argv[1]).resolve()
    header = read_header(file.read_text(encoding="utf-8"))
    group = group_of(file.relative_to(ROOT))
    sys.stdout.write("/// @file\n\n" + "".join(documented(header.declarations, group, False)))


if __name__ == "__main__":
    main()
