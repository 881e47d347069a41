"""What C++ text declares outside classes and functions, and which names it uses."""

import re
from collections.abc import Container, Iterator
from dataclasses import dataclass
from itertools import pairwise

from torchweld.cxx import includes, lexer

_NOT_A_MEMBER = re.compile(r"(?:(?<!\.)\.|->)\w+(?!\w|\s*::)|\b(?!\d)(\w+(?:\s*::\s*\w*)*)")
_NAMESPACE_CLAUSE = re.compile(r"\b(using\s+)?namespace\b([\w\s:=]*)")
_STRUCTURE = re.compile(r"\bnamespace\b([\w\s:]*)\{|\bextern\s*\{|[{}();]")
_PYBIND_SCOPES = {
    r"PYBIND11_NAMESPACE_BEGIN\(PYBIND11_NAMESPACE\)": "namespace pybind11 {",
    r"PYBIND11_NAMESPACE_BEGIN\((\w+)\)": r"namespace \1 {",
    r"PYBIND11_NAMESPACE_END\(\w+\)": "}",
}
_MACRO_CALL = re.compile(r"\b[A-Z][A-Z\d]*_[A-Z]{2}\w*\([^()]*\)")
_BRACKETED = re.compile(r"\([^()]*\)|<[^<>()]*>|\[[^\[\]]*\]")
_NO_NAME = frozenset({"decltype", "noexcept", "static_assert", "__attribute__", "alignas", "final"})


@dataclass(frozen=True)
class Declaration:
    scope: tuple[str, ...]
    # The text before its body.
    head: str
    names: frozenset[str]
    has_body: bool
    # It only passes on, or announces, what is defined elsewhere.
    is_echo: bool


class Unbalanced(Exception):
    """The braces do not pair up, as when each branch of an #if opens one."""


def mentions(text: str) -> set[str]:
    """Each name that is not a member access, and the ways in which namespaces are reached.

    `a::b` gives "a", "b", "a::" and "a::b". Opening, using or renaming the namespace `a` gives
    "a::" and "namespace a".
    """
    code = lexer.code_only(includes.INCLUDE.sub("", text))
    found: set[str] = set()
    for chain in set(_NOT_A_MEMBER.findall(code)):
        names = re.findall(r"\w+", chain)
        found.update(names, (f"{name}::" for name in re.findall(r"(\w+)\s*::", chain)))
        found.update(map("::".join, pairwise(names)))
    for using, clause in _NAMESPACE_CLAUSE.findall(code):
        for name in re.findall(r"\w+", clause)[-1 if using else 0 :]:
            found.update((f"{name}::", f"namespace {name}"))
    return found


def is_pasted_from(name: str, tokens: Container[str]) -> bool:
    """Whether `##` could make `name` of `tokens`, whichever macro does the pasting."""
    ends = [end for end in range(1, len(name)) if name[:end] in tokens]
    for start in ends:
        if name[start:] in tokens:
            return True
        rest = range(start + 1, len(name))
        ends += [end for end in rest if name[start:end] in tokens and end not in ends]
    return False


def declarations(text: str) -> Iterator[Declaration]:
    code = lexer.DIRECTIVE.sub("", lexer.code_only(text))
    for macro, meaning in _PYBIND_SCOPES.items() if "PYBIND11_NAMESPACE" in code else ():
        code = re.sub(macro, meaning, code)
    scopes: list[tuple[str, ...]] = [()]
    start = body = 0
    # Parentheses count only outside braces, where the branches of an #if leave them paired.
    parentheses = braces = 0
    for mark in _STRUCTURE.finditer(code):
        sign = mark[0][-1]
        if braces or parentheses or mark[0] in "({":
            body = body if braces else mark.start()
            parentheses += 0 if braces else (sign == "(") - (sign == ")")
            braces += (sign == "{") - (sign == "}")
            if braces or parentheses or sign != "}":
                continue
            yield _declaration(scopes[-1], code[start:body], code[body : mark.end()])
        elif sign == "{":
            scopes.append((*scopes[-1], *re.findall(r"\w+", mark[1] or "")))
        elif sign == ";":
            yield _declaration(scopes[-1], code[start : mark.start()], "")
        elif sign == "}" and len(scopes) > 1:
            scopes.pop()
        else:
            raise Unbalanced
        start = mark.end()
    if braces or parentheses or len(scopes) > 1:
        raise Unbalanced


def _declaration(scope: tuple[str, ...], head: str, body: str) -> Declaration:
    is_open_enum = re.search(r"\benum\b(?!\s+(class|struct))", head)
    names = re.findall(r"[{,]\s*(\w+)", body) if is_open_enum else []
    plain, count = _MACRO_CALL.sub("", head), 1
    while count:
        plain, count = _BRACKETED.subn(lambda match: "@" * (match[0][0] == "("), plain)
    plain = re.split(r"=|(?<!:):(?!:)|->", plain)[0]
    called = [each for each in re.findall(r"(\w+)\s*@", plain) if each not in _NO_NAME]
    others = [each for each in re.findall(r"\w+", plain) if each not in _NO_NAME]
    is_echo = not body and not called and re.search(r"\b(class|struct|using|typedef)\b", plain)
    return Declaration(
        scope, head, frozenset({*names, *(called or others[-1:])}), bool(body), bool(is_echo)
    )
