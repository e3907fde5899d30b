"""Turns the text of a plain comment into Doxygen's markup."""

import itertools
import os
import re
import textwrap
from pathlib import PurePath

_SPECIAL = re.compile(r'[\\@&$#<>%"|]|--')
# Doxygen would link an ordinary word, such as "Graph" or "sum(", to the declaration of that name.
_LINKABLE = re.compile(r"(?<![\w.\\])(?=[A-Z]|\w+\()")
_END_OF_SENTENCE = re.compile(r"(?<!\.)\.\s+(?=[A-Z`])|\n\n")
# Doxygen links the name of a class by itself, but not that of a function. Its filter learns those
# from build.py.
_FUNCTIONS = frozenset(os.environ.get("REFERENCE_FUNCTIONS", "").split())


def _escaped(text: str) -> str:
    return _SPECIAL.sub(lambda found: "\\" + found[0], text)


def _code(text: str) -> str:
    return (
        f'<code>@ref {text} "{text}"</code>'
        if text in _FUNCTIONS
        else f"<code>{_escaped(text)}</code>"
    )


def prose(text: str) -> str:
    """Running text, in which only what stands in backquotes is code and may become a link."""
    parts = text.split("`")
    return "".join(
        _code(part) if index % 2 else _LINKABLE.sub("%", _escaped(part))
        for index, part in enumerate(parts)
    )


def _with_brief(text: str) -> str:
    """The same, with its first sentence marked as the summary that lists show."""
    ends = _END_OF_SENTENCE.finditer(text)
    end = next((found.end() for found in ends if text.count("`", 0, found.end()) % 2 == 0), None)
    return f"@brief {prose(text[:end].strip())}\n\n{prose(text[end:]) if end else ''}"


def markup(comment: list[str]) -> list[str]:
    """The lines of a comment. Those that are indented are an example, a formula or a table."""
    lines: list[str] = []
    for is_indented, run in itertools.groupby(comment, lambda line: line.startswith("  ")):
        text = "\n".join(run)
        if not is_indented:
            lines += (prose(text) if lines else _with_brief(text)).split("\n")
        else:
            language = "cpp" if ";" in text else "unparsed"
            lines += [f"@code{{.{language}}}", *textwrap.dedent(text).split("\n"), "@endcode"]
    return lines


def block(lines: list[str]) -> str:
    """A comment that Doxygen reads."""
    return "".join(f"/// {line}\n" for line in lines)


def group_of(path: PurePath) -> str:
    """The name of the page of a header or a folder, from its path in the checkout."""
    return re.sub(r"\W", "-", str(path))
