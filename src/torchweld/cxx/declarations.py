"""Split C++ code into declarations, and tell what each one declares.

The code has no comments, literals or directives. Nothing is looked up, so where the text alone
leaves doubt, a declaration is of the kind "unclear".
"""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

Kind = Literal["namespace", "class", "enum", "function", "alias", "variable", "unclear"]

NAME = re.compile(r"\b[A-Za-z_]\w*")
_MARK = re.compile(r"[{};]")
_GAP = re.compile(r"(?:[\s;]+|(?:public|private|protected)\s*:(?!:))*")
_NAMESPACE = re.compile(r"(?:inline\s+)?namespace\b(?![^{]*=)|extern\s*$")
_OPERATOR = re.compile(r"\boperator\b\s*(?:\(\s*\)|\[\s*\]|[-+*/%^&|~!=<>,]+|[^(;]*)")
_NO_BRACKETS = re.compile(r"->|<<|<=>?|[=!]=| >=")
_PARENTHESES = re.compile(r"\([^()]*\)")
_BRACKETS = re.compile(r"\[[^\[\]]*\]")
_BRACES = re.compile(r"\{[^{}]*\}")
_ARGUMENTS = re.compile(r"<[^<>]*>")
_DECORATION = re.compile(
    r"(?:__attribute(?:__)?|__declspec|\balignas|asm(?:__)?|\bnoexcept|\bthrow|\bexplicit)\s*@"
    r"|\btemplate\s*%|__extension__|\bfinal\b"
)
_TYPE_OF = re.compile(r"(?:decltype|typeof(?:__)?)\s*@")
# The start of a requires-expression, whose braces are no body.
_REQUIREMENT = re.compile(r"(?:\brequires|&&|\|\|)\s*requires\s*@?\s*$")
_CONDITION = r"\s*(?:requires\s*@?\s*`|@|!?[\w:]+(?:\s*%(?:::\w+)?)?)"
_CONSTRAINT = re.compile(rf"^\s*requires{_CONDITION}(?:\s*(?:&&|\|\|){_CONDITION})*")
_CLASS = re.compile(
    r"\s*(?:\w+\s+)*?(struct|class|union|enum)\b(?:\s+(?:class|struct)\b)?\s*"
    r"((?:(?:::)?\w+\s*%?::\s*)*)(\w*)\s*(%?)\s*(?::(?!:).*)?",
    re.DOTALL,
)
_FUNCTION = re.compile(r"\b(?:(\w+)\s*%?\s*::\s*~?\s*)?(\w+)\s*(%?)\s*@")
_DECLARATOR = re.compile(r"\b(\w+)\s*%?\s*(?=[,=`]|:(?!:)|$)")
_POINTER = re.compile(r"\(\s*(?:\w+\s+)?(?:\w+\s*::\s*)?[*&]+\s*(\w+)\s*\)\s*[(\[]")
_GOES_ON = re.compile(r"\s*(?:[,{>).&|]|catch\b)")


class Unbalanced(Exception):
    """The braces do not pair up, as when each branch of an #if opens one."""


class Declaration(NamedTuple):
    kind: Kind
    start: int
    # Where its braces open and close. Both are `end` if it has none.
    body: int
    body_end: int
    end: int
    # An operator is called "operator", and a constructor or destructor after its class.
    names: tuple[str, ...] = ()
    # The text before its body, with @ for each (...), % for each <...> and ` for each {...}.
    outline: str = ""
    # The class or namespace that its name is qualified with.
    owner: str = ""
    is_specialisation: bool = False


def pair_braces(code: str) -> dict[int, int]:
    """Where each brace is closed."""
    pairs, opened = {}, []
    for brace in re.finditer(r"[{}]", code):
        if brace[0] == "{":
            opened.append(brace.start())
        elif opened:
            pairs[opened.pop()] = brace.start()
        else:
            raise Unbalanced
    if opened:
        raise Unbalanced
    return pairs


def split(code: str, pairs: dict[int, int], start: int, end: int) -> Iterator[Declaration]:
    """Those between `start` and `end`, but not the ones inside them."""
    while (gap := _GAP.match(code, start, end)) and gap.end() < end:
        found = _read(code, pairs, gap.end(), end)
        yield found
        start = found.end


def _read(code: str, pairs: dict[int, int], start: int, limit: int) -> Declaration:
    at, braces, outline = start, None, None
    while mark := _MARK.search(code, at, limit):
        at = mark.start()
        if mark[0] != "{":
            if braces is None:
                braces, outline = (at + 1, at + 1), _outline(code[start:at])
            return _named(Declaration("unclear", start, *braces, at + 1, (), outline or ""), code)
        close = pairs[at]
        if braces is None:
            if _NAMESPACE.match(head := code[start:at]):
                names = NAME.findall(head.partition("namespace")[2].partition("__attribute")[0])
                return Declaration("namespace", start, at, close, close + 1, tuple(names), head)
            outline, goes_on = _outline(head), _GOES_ON.match(code, close + 1, limit)
            if "(" in outline or ("<" in outline and goes_on) or _REQUIREMENT.search(outline):
                pass
            elif "@" not in outline or "=" in outline or _CLASS.fullmatch(outline):
                braces = at, close
            elif not goes_on:
                return _named(
                    Declaration("unclear", start, at, close, close + 1, (), outline), code
                )
        at = close + 1
    return Declaration("unclear", start, limit, limit, limit)


def _outline(head: str) -> str:
    text = _OPERATOR.sub("operator", head) if "operator" in head else head
    text = _collapsed(_collapsed(text, "(", _PARENTHESES, "@"), "[", _BRACKETS, "")
    text = _collapsed(
        _NO_BRACKETS.sub("^", _collapsed(text, "{", _BRACES, "`")), "<", _ARGUMENTS, "%"
    )
    text = _TYPE_OF.sub("decltype ", _DECORATION.sub(" ", text))
    return (
        _CONSTRAINT.sub("", text) if "requires" in text and not _REQUIREMENT.search(text) else text
    )


def _collapsed(text: str, opener: str, innermost: re.Pattern[str], sign: str) -> str:
    count = 1
    while count and opener in text:
        text, count = innermost.subn(sign, text)
    return text


def _named(unclear: Declaration, code: str) -> Declaration:
    _, start, body, body_end, end, _, outline, *_ = unclear

    def as_a(kind: Kind, names: list[str], owner: str = "", arguments: str = "") -> Declaration:
        place = start, body, body_end, end
        return Declaration(kind, *place, tuple(names), outline, owner, bool(arguments))

    before = outline.partition("=")[0]
    if "<" in before or ">" in before or "(" in outline:
        return unclear
    if "@" not in before and (named := _CLASS.fullmatch(outline)):
        declarators = NAME.findall(_outline(code[body_end + 1 : end]).partition("=")[0])
        names = [*filter(None, [named[3]]), *declarators]
        if named[1] == "enum" and not re.search(r"enum\s+(class|struct)\b", outline):
            names += re.findall(r"[{,]\s*([A-Za-z_]\w*)", code[body:body_end])
        is_variable = (declarators and "typedef" not in outline) or not names
        kind: Kind = "variable" if is_variable else "enum" if named[1] == "enum" else "class"
        return as_a(kind, names, "".join(NAME.findall(named[2])[-1:]), named[4])
    if re.search(r"\b(using|typedef|concept|namespace)\b", before):
        enclosed = re.findall(r"[*&(]\s*(\w+)\s*\)\s*[(\[]", code[start:body]) * ("@" in before)
        return as_a("alias", [*enclosed, *_DECLARATOR.findall(before.replace("@", ","))])
    if "@" not in before:
        last = re.search(r"(?:\b(\w+)\s*%?::\s*)?\w+\s*(%?)\s*$", before)
        names = _DECLARATOR.findall(re.sub(r"=[^,]*", "", outline))
        return as_a("variable", names, *(last.groups("") if last else ()))
    if re.search(r"@\s*@", before) and (pointer := _POINTER.search(code, start, body)):
        return as_a("variable", [pointer[1]])
    called = _FUNCTION.search(before)
    return as_a("function", [called[2]], called[1] or "", called[3]) if called else unclear
