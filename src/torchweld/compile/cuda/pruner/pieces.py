"""The declarations of preprocessed headers, each with the names that call for it.

A name's spelling says how far it reaches: "x" is looked up anywhere, "::x" in a namespace or class,
and ".x" only among members. "0x" is the suffix of a number.
"""

import re
from collections.abc import Iterator

from torchweld.cxx import lexer
from torchweld.cxx.declarations import NAME, Declaration, pair_braces, split

Names = tuple[str, ...]
# A plain tuple, since tens of thousands are loaded for each file. It holds:
# - where it starts and ends, and where its braces open and close;
# - its role;
# - the names of which one calls for it, or None if it needs no call;
# - the names that must all be in use besides, as far as they are types or namespaces;
# - the names of which one must be, if any is a type;
# - for a host function, the types that must all be in use unless the file itself calls it.
Piece = tuple[int, int, int, int, int, Names | None, Names, Names, Names]
# A CLASS has members, and a HOST_FUNCTION a body that device code cannot depend on.
PLAIN, CLASS, HOST_FUNCTION, OPERATOR, DEVICE_ENTITY = range(5)

PRAGMA_OPERATOR = r"__pragma\s*\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)"
_NOT_CODE = re.compile(
    rf"(?=[\nR\"'_])(?:\n[ \t]*#[^\n]*|{lexer.LITERAL}|{PRAGMA_OPERATOR})", re.DOTALL
)
_USE = re.compile(r"((?:(?<![.\d])\.|(?<=[\w\]])->)(?!\w+\s*::)|(?<=[\w>])::|\b)([A-Za-z_]\w*)")
_TEMPLATE_PARAMETER = re.compile(r"\b(?:typename|class)(?:\s*\.\.\.\s*|\s+)(\w+)\s*[,>=]")
_FOR_DEVICE = re.compile(r"\(_*(?:device|global|constant|managed|shared)_*\)")
_KERNEL = re.compile(r"\(_*global_*\)")
# A body that the compiler may evaluate, or needs for the function's type.
_BODY_COUNTS = re.compile(
    r"\bconst(?:expr|eval)\b|decltype\s*\(\s*auto|\bauto\b(?![^{]*->)|\btry\b"
)
_VIRTUAL = re.compile(r"\b(?:virtual|override|final)\b")
_ONLY_CHECKS = re.compile(r"\s*(?:static_assert|extern\s+template)\b")
_LITERAL_OPERATOR = re.compile(r"\boperator\s+(?!new\b|delete\b)(\w+)\s*\((\s*const\b)?")
_NUMBER_SUFFIX = re.compile(r"\b\d[\d.']*([a-z_]\w*)")
_PARAMETER_NAME = re.compile(r"(?:(?<=[&*])|(?<=[>\w])(?<!const)\s)\s*\w+\s*(?=[,)]|=[^=])")
_INITIALISERS = re.compile(r"\)\s*(?:noexcept\s*)?:(?!:)(?=\s*[\w:]+\s*[({<])")
_AFTER_PARAMETERS = re.compile(
    rf"{_INITIALISERS.pattern}|\)[\w\s&]*?(?:->|\brequires\b|\bnoexcept\s*\()"
)
_USING_OPERATOR = re.compile(r"\busing\s[\w:\s]*\boperator\s*([^\w\s;]+)\s*;")
_DECLARED = re.compile(r"(?<![\w:.])(?<!->)(\w+)\s*[(=;{\[]")
_DEDUCED = re.compile(r"[(,]\s*(?:const\s+)?[\w:]*?(\w+)<(\w+)[^<>]*>\s*[&*]")
# Found through their arguments' types, like operators, and overloaded for many classes.
_LIKE_OPERATORS = ("operator", "swap", "get", "hash_value", "make_error_code")


def masked(text: str) -> str:
    """Of the same length, without directives and literals."""
    return _NOT_CODE.sub(lambda found: " " * len(found[0]), text)


def uses(code: str) -> set[str]:
    """The names in `code`, spelt by their reach."""
    found = {("." if way == "->" else way) + name for way, name in set(_USE.findall(code))}
    found.update(f"0{suffix}" for suffix in set(_NUMBER_SUFFIX.findall(code)))
    return found.difference(_TEMPLATE_PARAMETER.findall(code))


def calls(code: str) -> set[str]:
    """The names that may be those of functions which `code` calls or takes the address of."""
    return {*re.findall(r"\b(\w+)\s*[(<]", code), *re.findall(r"(?:&|::)\s*(\w+)", code)}


def needs(code: str, piece: Piece, *, has_body: bool) -> set[str]:
    """The names that the text of a piece calls for. Its own name and its parameters' are none."""
    for key in (piece[5] or ())[:1]:
        declared = (e for e in _DECLARED.finditer(code) if e[1] == key.lstrip(":."))
        if piece[4] != CLASS and (own := next(declared, None)):
            code = f"{code[: own.start()]} .{code[own.start() :]}"
    # In an expression, the same pattern may be a product.
    is_signature = not (has_body or _is_for_device(code) or "=" in code.partition("(")[0])
    return uses(_PARAMETER_NAME.sub(" ", code) if is_signature and "template" not in code else code)


def of_text(code: str) -> tuple[list[Piece], list[str], list[str]]:
    """Of whole declarations. Also their types and namespaces, and which of those are inline."""
    pairs, types, inline = pair_braces(code), set[str](), set[str]()

    def inside(start: int, end: int, scope: Names) -> Iterator[Piece]:
        """`scope` has the namespaces that code must name to get there."""
        for each in split(code, pairs, start, end):
            if each.kind != "namespace":
                types.update(f"::{e}" for e in each.names[: each.kind in ("class", "enum")])
                yield _at_namespace_scope(each, code, scope)
                continue
            inner = scope
            for name in each.names:
                inner = (*inner, f"::{name}" if inner else name)
                types.update((f"::{name}", inner[-1]))
            if "inline" in each.outline:
                inline.update((f"::{each.names[-1]}", inner[-1]) if each.names else ())
            yield from inside(each.body + 1, each.body_end, inner)

    found = [*inside(0, len(code), ())]
    for sign in set(_USING_OPERATOR.findall(code)):
        # A using-declaration has to find one, though no argument calls for it.
        head = re.compile(rf"\boperator\s*{re.escape(sign)}\s*\(")
        for number, each in enumerate(found):
            if each[5] is None and each[4] != CLASS and head.search(code, each[0], each[2]):
                found[number] = (*each[:6], each[6][:1], (), ())
                break
    return found, sorted(types), sorted(inline)


def of_class(code: str, start: int, end: int, name: str) -> list[Piece]:
    """Of the members between `start` and `end`."""
    members = [*split(code, pair_braces(code), start, end)]
    first_virtual = next((e for e in members if _VIRTUAL.search(code, e.start, e.body)), None)
    return [_member(each, code, name, each is first_virtual) for each in members]


def _at_namespace_scope(found: Declaration, code: str, scope: Names) -> Piece:
    head, role = code[found.start : found.body], _role(found, code)
    keys: Names | None = _keys(found, head, "." if found.owner else "::" if scope else "")
    every: Names = ()
    some: Names = ()
    name = found.names[0] if found.names else ""
    if not keys:
        keys = () if _ONLY_CHECKS.match(found.outline) else None
    elif "template" not in head and (_FOR_DEVICE if found.kind == "variable" else _KERNEL).search(
        head
    ):
        role = DEVICE_ENTITY
    elif found.kind == "alias" and re.search(r"\busing\s+(namespace|enum)\b|\boperator\b", head):
        keys, role = None, OPERATOR if "operator" in head else role
    elif found.kind == "alias" and "ranges::get" in head:
        # All that it brings is for this class.
        every = ("::subrange",)
    elif found.kind == "function" and name in (*_LIKE_OPERATORS, found.owner):
        keys = None if name in ("operator", found.owner) else keys
        if literal := not found.owner and _LITERAL_OPERATOR.search(head):
            keys = (
                literal[1] if literal[2] else f"0{literal[1]}",
                *[literal[1]] * ("_" in literal[1]),
            )
        role = OPERATOR if role == PLAIN and name == "operator" else role
        every, some = _by_parameters(found, head, is_constructor=name == found.owner)
    elif found.is_specialisation and found.kind != "function":
        every = _types_in(re.split(r"(?<!:):(?!:)|=", _after(name, head))[0], head)
    if role == HOST_FUNCTION and found.owner and (name == found.owner or "template" not in head):
        # It has been declared, which is enough.
        keys = ()
    every = (*scope, *([f"::{found.owner}"] if found.owner else []), *every)
    return _piece(found, code, role, keys, every, some)


def _piece(
    found: Declaration, code: str, role: int, keys: Names | None, every: Names, some: Names
) -> Piece:
    head = code[found.start : found.body]
    types: Names = ()
    if keys and found.kind == "function" and not (_is_for_device(head) or _VIRTUAL.search(head)):
        types = _by_parameters(found, head, is_constructor=False)[0]
    if keys and found.kind == "function" and (own := _TEMPLATE_PARAMETER.findall(head)):
        # Deduction allows no conversion, so such a parameter needs an argument of its very class.
        deduced = _DEDUCED.findall(_parameters(found, head))
        every += tuple(f"::{name}" for name, first in deduced if first in own)
    return _lead(found, code), found.end, found.body, found.body_end, role, keys, every, some, types


def _member(found: Declaration, code: str, of_class: str, is_first_virtual: bool) -> Piece:
    head, role = code[found.start : found.body], _role(found, code)
    keys: Names | None = _keys(found, head, ".")
    every: Names = ()
    some: Names = ()
    if found.kind == "function" and keys:
        is_unnamed = found.names[0] in (of_class, "operator")
        if _VIRTUAL.search(head):
            # One is enough for the layout, unless device code uses the table.
            keys = None if is_first_virtual or is_unnamed or _is_for_device(head) else keys
        elif is_unnamed:
            keys, is_constructor = None, found.names[0] == of_class
            role = OPERATOR if role == PLAIN and not is_constructor else role
            every, some = _by_parameters(found, head, is_constructor=is_constructor)
            if role == HOST_FUNCTION and (initialisers := _INITIALISERS.search(head)):
                found = found._replace(body=found.start + initialisers.end() - 1)
    elif found.kind == "alias":
        keys = keys if re.search(r"=|typedef", found.outline) else None
    elif found.kind in ("variable", "unclear") and not _ONLY_CHECKS.match(found.outline):
        keys = keys if re.search(r"\b(static|friend|template)\b", head) else None
    return _piece(found, code, role, keys, every, some)


def _keys(found: Declaration, head: str, reach: str) -> Names:
    if _ONLY_CHECKS.match(found.outline):
        return ()
    if found.kind == "unclear":
        return tuple(f".{name}" for name in set(NAME.findall(head)))
    return tuple(reach + name for name in found.names)


def _role(found: Declaration, code: str) -> int:
    if found.body == found.end or found.kind not in ("class", "function"):
        return PLAIN
    if found.kind == "class":
        return CLASS
    head = found.start, found.body
    is_needed = _FOR_DEVICE.search(code, *head) or _BODY_COUNTS.search(code, *head)
    return PLAIN if is_needed or code.find("<<<", found.body, found.end) >= 0 else HOST_FUNCTION


def _is_for_device(head: str) -> bool:
    return bool(_FOR_DEVICE.search(head)) or "constexpr" in head


def _by_parameters(found: Declaration, head: str, *, is_constructor: bool) -> tuple[Names, Names]:
    """A function that no call names can be chosen only for arguments of its own types.

    Some may come from braces or a conversion, so for most one type in use is enough.
    """
    parameters = _parameters(found, head)
    types = _types_in(parameters, head)
    if not (is_constructor or _is_for_device(head)):
        return types, ()
    return tuple(f"::{name}" for name in set(re.findall(r"\b(\w+)::", parameters))), types


def _parameters(found: Declaration, head: str) -> str:
    """Without those that have a default value, and so need no argument."""
    listed = _AFTER_PARAMETERS.split(_after(found.names[0], head))[0]
    return re.sub(r"[(,][^(,]*(?<![=!<>])=(?!=).*", "", listed, flags=re.DOTALL) + ")"


def _after(name: str, head: str) -> str:
    found = re.search(rf"\b{name}\b(?!\s*(?:<[^()]*>)?\s*::\s*~?{name}\b)", head)
    return head[found.end() :] if found else ""


def _types_in(text: str, head: str) -> Names:
    names = set(NAME.findall(_PARAMETER_NAME.sub(" ", text)))
    outermost = re.findall(r"(?<![\w>])::(\w+)::", text)
    return *outermost, *(f"::{e}" for e in names.difference(_TEMPLATE_PARAMETER.findall(head)))


def _lead(found: Declaration, code: str) -> int:
    """Its start, with the pragmas above it."""
    at = found.start
    while code[max(at - 64, 0) : at].isspace():
        at = max(at - 64, 0)
    return max(at - 64, 0) + len(code[max(at - 64, 0) : at].rstrip())
