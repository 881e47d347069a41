"""The headers that C++ text includes or asks for."""

import os
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from torchweld.base import files
from torchweld.cxx import lexer

# Its groups are the name in quotes and the name in angle brackets.
INCLUDE = re.compile(r'#[ \t]*(?:include(?:_next)?|embed)[ \t]*(?:"([^"\n]+)"|<([^>\n]+)>)')
_TEST = r"__has_(?:include(?:_next)?|embed)"
_ALIAS_OF_TEST = re.compile(rf"#[ \t]*define[ \t]+(\w+)\((\w+)\)[ \t(]*{_TEST}\(\2\)")


def names(text: str) -> list[str]:
    """In every branch of an #if."""
    return [*map("".join, INCLUDE.findall(text))]


def tested_names(text: str) -> set[str] | None:
    """The headers whose presence `text` tests. None if a macro makes one of their names."""
    if "__has_" not in text:
        return set()
    text = lexer.without_comments(text)
    tests = "|".join([_TEST, *(alias for alias, _ in _ALIAS_OF_TEST.findall(text))])
    text = re.sub(rf"#[ \t]*define[ \t]+(?:{tests})\(.*", "", text)
    found = re.findall(rf'\b(?:{tests})\s*\(\s*(?:[<"]([^>"\n]+))?', text)
    return set(found) if all(found) else None


def first_file(name: str, folders: Iterable[str | Path]) -> str | None:
    """Where the preprocessor would find the header `name`."""
    with suppress(UnicodeError):
        name = name.encode("latin-1").decode()
    return next(filter(os.path.isfile, (os.path.join(folder, name) for folder in folders)), None)


def reached(
    start: Iterable[str | None],
    folders: Sequence[Path],
    includes_of: Callable[[str], Iterable[tuple[str, str]]],
) -> set[str]:
    """The files that `start` may read, beside them or in `folders`, in any branch of an #if.

    `includes_of` gives the matches of `INCLUDE` in a file, or none to go no further.
    """
    waiting = [*start]
    found: dict[str, str] = {}
    while waiting:
        # By its real path, since a link to a folder above would never end.
        if (path := waiting.pop()) and (real := os.path.realpath(path)) not in found:
            path = found[real] = files.tidy(path)
            for quoted, bracketed in includes_of(path):
                beside = [os.path.dirname(path)] if quoted else []
                waiting.append(first_file(quoted or bracketed, (*beside, *folders)))
    return set(found.values())
