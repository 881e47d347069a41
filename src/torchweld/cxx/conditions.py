"""Evaluate the condition of an `#if`, or admit that it cannot be done for certain."""

import operator
import re
from collections.abc import Callable

MAX_DEPTH = 50

_TOKEN = re.compile(r"\w+|&&|\|\||[=!<>]=|<<|>>|\S")
_INTEGER = re.compile(r"(0[xX][\da-fA-F]+|[1-9]\d*|0)[lL]*")
_BINARY: dict[str, tuple[int, Callable[[int, int], int]]] = {
    "||": (1, lambda left, right: bool(left or right)),
    "&&": (2, lambda left, right: bool(left and right)),
    "==": (3, operator.eq),
    "!=": (3, operator.ne),
    "<": (4, operator.lt),
    ">": (4, operator.gt),
    "<=": (4, operator.le),
    ">=": (4, operator.ge),
    "+": (5, operator.add),
    "-": (5, operator.sub),
    "*": (6, operator.mul),
}

# The replacement text of a macro, or None when it is not defined.
Lookup = Callable[[str], str | None]


class Undecided(Exception):
    pass


def evaluate(condition: str, lookup: Lookup) -> bool:
    tokens = _expand(_TOKEN.findall(condition), lookup, 0)[::-1]
    value = _expression(tokens, 0, 0)
    if tokens:
        raise Undecided
    return bool(value)


def _expand(tokens: list[str], lookup: Lookup, depth: int) -> list[str]:
    expanded: list[str] = []
    remaining = iter(tokens)
    for token in remaining:
        if depth > MAX_DEPTH or len(expanded) > 1000:
            raise Undecided
        if token == "defined":
            name = next(remaining, "")
            if name == "(" and (name := next(remaining, "")) and next(remaining, "") != ")":
                raise Undecided
            if not name.isidentifier():
                raise Undecided
            expanded.append(str(int(lookup(name) is not None)))
        elif not token.isidentifier():
            expanded.append(token)
        elif (replacement := lookup(token)) is None:
            expanded.append("1" if token == "true" else "0")
        else:
            expanded += _expand(_TOKEN.findall(replacement), lookup, depth + 1)
    return expanded


def _expression(tokens: list[str], above: int, depth: int) -> int:
    value = _operand(tokens, depth)
    while tokens and tokens[-1] in _BINARY and _BINARY[tokens[-1]][0] > above:
        precedence, apply = _BINARY[tokens.pop()]
        value = _in_range(apply(value, _expression(tokens, precedence, depth)))
    return value


def _operand(tokens: list[str], depth: int) -> int:
    token = tokens.pop() if tokens and depth < MAX_DEPTH else ""
    if token == "!":
        return int(not _operand(tokens, depth + 1))
    if token == "-":
        return -_operand(tokens, depth + 1)
    if token == "(":
        value = _expression(tokens, 0, depth + 1)
        if tokens and tokens.pop() == ")":
            return value
    elif len(token) < 24 and (number := _INTEGER.fullmatch(token)):
        return _in_range(int(number[1], 0))
    raise Undecided


def _in_range(value: int) -> int:
    if abs(value) >= 1 << 63:
        raise Undecided
    return int(value)
