"""Apply repairs to the text of one file."""

import re
from collections.abc import Iterable

from torchweld.cxx import includes, lexer
from torchweld.project.repair import Repair, Replacement


def repaired(text: str, repairs: Iterable[Repair], *, is_c: bool = False) -> str:
    """`text` has a character for each byte, and keeps its line ends."""
    for repair in repairs:
        before = text
        for pattern, replacement in repair.edits:
            text = _substituted(text, pattern, replacement)
        if repair.rewrite:
            text = repair.rewrite(text, _masked(text))
        if text != before or (repair.needs_them and re.search(repair.needs_them, _masked(text))):
            text = _with_headers(text, repair, is_c)
    return text


def _masked(text: str) -> str:
    """Of the same length, without comments, the content of literals and the names of headers."""
    text = includes.INCLUDE.sub(lambda found: "\0" * len(found[0]), text)
    return lexer.blanked(text, literals=True)


def _substituted(text: str, pattern: str, replacement: Replacement) -> str:
    pieces, last = [], 0
    for found in re.finditer(pattern, text if pattern[0] == "#" else _masked(text)):
        # Groups are taken from the real text, since they may span a comment.
        def group(reference: re.Match[str]) -> str:
            return text[slice(*found.span(int(reference[1])))]  # noqa: B023

        new = replacement(found) if callable(replacement) else re.sub(r"\\(\d)", group, replacement)
        pieces += [text[last : found.start()], new]
        last = found.end()
    return "".join(pieces) + text[last:]


def _with_headers(text: str, repair: Repair, is_c: bool) -> str:
    """Above the file's first #include that no condition of its own surrounds."""
    names = [
        re.sub(r"^c(std\w+|float|limits|string|assert)$", r"\1.h", e) if is_c else e
        for e in repair.headers
    ]
    at, depth = 3 * text.startswith("\xef\xbb\xbf"), 0
    code = lexer.blanked(text)
    directives = [*re.finditer(r"(?m)^[ \t]*#[ \t]*(\w+)", code)]
    if [each[1] for each in directives[:2]] == ["ifndef", "define"]:
        # An include guard.
        depth = -1
    for directive in directives:
        depth += directive[1].startswith("if") - (directive[1] == "endif")
        if directive[1] == "include" and depth <= 0:
            at = directive.start()
            break
    # One that is included further down may come too late.
    wanted = [name for name in names if f"<{name}>" not in code[:at]]
    end = "\r\n" if "\r\n" in text else "\n"
    lines = [*(f"#include <{name}>" for name in wanted), *repair.declarations.splitlines()]
    return text[:at] + "".join(line + end for line in lines) + text[at:]
