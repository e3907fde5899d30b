"""Reads a header as a tree of declarations with their comments.

It relies on the layout that clang-format gives, and does not parse C++.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

_STRING_OR_COMMENT = re.compile(r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])'|/\*.*?\*/|//.*""")
_OPENS_SCOPE = re.compile(r"(template <.*> )?(requires .* )?(class|struct|enum|namespace)\b.*\{$")
_ACCESS_LABEL = re.compile(r"(public|protected|private):$")
_OWN_USE = "for the library's own use"


@dataclass
class Declaration:
    """A declaration, a label, a directive or, without code, a comment that stands alone."""

    code: str
    comment: list[str]
    # Whether a blank line, a label or the start of the scope comes before it.
    starts_paragraph: bool
    # The comment after it on its last line.
    note: str = ""
    # Of a namespace, a class or an enumeration: what it holds, and the line that closes it.
    members: list["Declaration"] = field(default_factory=list)
    end: str = ""

    @property
    def is_label(self) -> bool:
        return _ACCESS_LABEL.match(self.code) is not None

    @property
    def function_name(self) -> str | None:
        if self.end or self.code.startswith(("#", "using ")):
            return None
        signature = re.sub(r"^template <.*?>\n(requires.*\n)?", "", self.code)
        found = re.match(r"[^=(]*?(operator\(\)|operator[^(]+|~?\w+)\(", signature)
        return found[1] if found and "<" not in signature[: found.end()].split(">")[-1] else None


@dataclass
class Header:
    comment: list[str]
    declarations: list[Declaration]

    @property
    def is_internal(self) -> bool:
        return "Internal." in " ".join(self.comment).split()


def _split_note(line: str) -> tuple[str, str]:
    for found in _STRING_OR_COMMENT.finditer(line):
        if found[0].startswith("//"):
            return line[: found.start()].rstrip(), found[0][2:].strip()
    return line, ""


def _is_complete(code: str, in_enumeration: bool) -> bool:
    bare = _STRING_OR_COMMENT.sub("", code)
    if bare.startswith("#"):
        return not bare.endswith("\\")
    if sum(map(bare.count, "({")) != sum(map(bare.count, ")}")):
        return False
    return in_enumeration or bare.endswith((";", "}")) or _ACCESS_LABEL.match(bare) is not None


def _read_declaration(first: str, lines: Iterator[str], in_enumeration: bool) -> Declaration:
    code, note = _split_note(first)
    while not (opens := _OPENS_SCOPE.match(code.replace("\n", " "))):
        if _is_complete(code, in_enumeration):
            return Declaration(code, [], False, note)
        line = next(lines, None)
        if line is None:
            raise ValueError(f"this declaration does not end: {first}")
        more, note = _split_note(line)
        code = f"{code}\n{more}".rstrip()
    members, end = _read_scope(lines, in_enumeration=opens[3] == "enum")
    return Declaration(code, [], False, note, members, end)


def _read_scope(lines: Iterator[str], in_enumeration: bool) -> tuple[list[Declaration], str]:
    declarations: list[Declaration] = []
    comment: list[str] = []
    starts_paragraph = True
    for line in lines:
        if line.startswith("//"):
            comment.append(line[2:].removeprefix(" "))
        elif line.startswith("}"):
            return declarations, _split_note(line)[0]
        elif not line:
            if comment:
                declarations.append(Declaration("", comment, True))
            comment, starts_paragraph = [], True
        else:
            declaration = _read_declaration(line, lines, in_enumeration)
            declaration.comment, declaration.starts_paragraph = comment, starts_paragraph
            declarations.append(declaration)
            comment, starts_paragraph = [], declaration.is_label
    return declarations, ""


def _public_part(declarations: list[Declaration]) -> list[Declaration]:
    """Leaves out `namespace internal`, and from a mark of own use to the end of its paragraph."""
    kept = []
    is_marked = False
    for declaration in declarations:
        if declaration.starts_paragraph or declaration.is_label:
            is_marked = False
        is_marked |= " ".join(declaration.comment).lower().startswith(_OWN_USE)
        if is_marked or re.match(r"namespace (\w+::)*internal\b", declaration.code):
            continue
        declaration.members = _public_part(declaration.members)
        kept.append(declaration)
    return kept


def read_header(text: str) -> Header:
    """The header's opening comment, and the declarations that belong to the public API."""
    declarations, _ = _read_scope((line.strip() for line in text.splitlines()), False)
    comment = declarations.pop(0).comment if declarations and not declarations[0].code else []
    return Header(comment, _public_part(declarations))
