"""C++ source as text, for the readers that must not wait for a compiler."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

_CONTINUATION = re.compile(r"\\[ \t]*\r?\n")
_RAW_STRING = r'(?:\b|(?<=\b[uUL])|(?<=\bu8))R"(?P<mark>[^\s()\\]{0,16})\(.*?(?:\)(?P=mark)"|\Z)'
_LITERAL = rf"""{_RAW_STRING}|"(?:[^"\\\n]|\\.)*"|'\\?[^\n]'"""
_LITERAL_OR_COMMENT = re.compile(
    rf"(?=[R\"'/])(?:({_LITERAL})|//[^\n]*|/\*.*?(?:\*/|\Z))", re.DOTALL
)
DIRECTIVE = re.compile(r"^[ \t]*#.*", re.MULTILINE)
# Its groups are the name in quotes and the name in angle brackets.
INCLUDE = re.compile(r'#[ \t]*include[ \t]*(?:"([^"\n]+)"|<([^>\n]+)>)')


def read(path: str) -> str:
    """Each byte is a character, since only ASCII has a meaning to these readers."""
    with open(path, "rb") as file:
        return file.read().removeprefix(b"\xef\xbb\xbf").decode("latin-1")


def without_comments(text: str) -> str:
    """Continued lines are joined, too."""
    return _LITERAL_OR_COMMENT.sub(lambda match: match[1] or " ", _CONTINUATION.sub("", text))


def code_only(text: str) -> str:
    """Without comments and the content of literals."""
    return _LITERAL_OR_COMMENT.sub(" ", _CONTINUATION.sub("", text))


def first_file(name: str, folders: Iterable[str | Path]) -> str | None:
    """Where the preprocessor would find the header `name`."""
    return next(filter(os.path.isfile, (os.path.join(folder, name) for folder in folders)), None)
