"""C++ source as text: where its comments, literals and directives are."""

import re

_CONTINUATION = re.compile(r"\\[ \t]*\r?\n")
_RAW_STRING = r'(?:\b|(?<=\b[uUL])|(?<=\bu8))R"(?P<mark>[^\s()\\]{0,16})\(.*?(?:\)(?P=mark)"|\Z)'
LITERAL = rf"""{_RAW_STRING}|"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\[^\n]\w{{0,8}})'"""
# Its first group is the literal.
LITERAL_OR_COMMENT = re.compile(rf"(?=[R\"'/])(?:({LITERAL})|//[^\n]*|/\*.*?(?:\*/|\Z))", re.DOTALL)
DIRECTIVE = re.compile(r"^[ \t]*#.*", re.MULTILINE)


def read(path: str) -> str:
    """Each byte is a character, since only ASCII has a meaning to these readers."""
    with open(path, "rb") as file:
        data = file.read().removeprefix(b"\xef\xbb\xbf")
    return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n").decode("latin-1")


def without_comments(text: str) -> str:
    """Continued lines are joined, too."""
    return LITERAL_OR_COMMENT.sub(lambda match: match[1] or " ", _CONTINUATION.sub("", text))


def code_only(text: str) -> str:
    """Without comments and literals."""
    return LITERAL_OR_COMMENT.sub(" ", _CONTINUATION.sub("", text))


def blanked(text: str, *, literals: bool = False) -> str:
    """With spaces for comments, and quotes for `literals`, so that all else keeps its place."""

    def blank(found: re.Match[str]) -> str:
        if found[1]:
            return '"' * len(found[0]) if literals else found[0]
        return re.sub(r"[^\r\n]", " ", found[0])

    return LITERAL_OR_COMMENT.sub(blank, text)
