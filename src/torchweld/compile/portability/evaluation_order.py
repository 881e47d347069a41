"""Find operands that visibly depend on the order in which they are evaluated.

C++ leaves that order open. g++ and cl mostly take the last argument first, and clang the first.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from torchweld.cxx import lexer

MAX_DEPTH = 256

_GENERATOR = "<random>"
_RANDOM = re.compile(
    r"\b(?:rand(?:n|int|perm|om)?(?:_like|_out|_)?|[dlm]rand48)\s*\("
    r"|(?:::|\.)(?:(?:log_)?normal|bernoulli|[a-z]+nomial|poisson|uniform|exponential|cauchy"
    r"|geometric|\w*dropout\w*|rrelu\w*|gumbel_softmax)(?:_|_out)?\s*\("
    r"|\w\(\s*(?:gen|rng|engine|generator)\s*\)"
)
_PATH = r"(?<![\w.:])(?<!->)[A-Za-z_]\w*(?:(?:\.|->)\w+\b(?!\s*\()|\[[^\[\]]*\])*"
_MOVED = rf"\b(?:std::)?move\s*\(\s*\*?({_PATH})\s*\)"
_CHANGED = (
    rf"(?:\+\+|--)\s*({_PATH})|({_PATH})\s*(?:\+\+|--|(?:[-+*/%|&^]|<<|>>)=)"
    rf"|({_PATH})(?:\.|->)(?:\w*[a-z]_|p(?:op|ush)\w*|emplace\w*|release|read)\s*\("
)
_WRITE = re.compile(f"{_MOVED}|{_CHANGED}")
_UPDATE = re.compile(rf"{_CHANGED}|(?<![\w.>])(\w+)\s*=(?!=)[^;]{{0,200}}?(?<![\w.>])\4\b")
_CALLED = re.compile(r"\b([A-Za-z_]\w*)\s*(?:<[^<>()]*>\s*)?\(|\b([A-Z][A-Z\d_]*)\b")
_DECLARED = re.compile(
    r"(?:\b(?!return|else)\w+[\s*&]|>)[\s*&]*(\w+)\s*(?=[=;,(){\[:])|,\s*\**(\w+)\s*[=;]"
)
_STATIC = re.compile(r"\b(?:static|thread_local)\b[^;(={]*?(\w+)\s*[=;{(\[]")
_DEFINE = re.compile(r"^#\s*define\s+(\w+)(\([^)\n]*\))?(.*)", re.MULTILINE)
_HEAD = re.compile(r"(\w+)\s*\(([^()]*(?:\([^()]*\)[^()]*)*)\)[\w\s:<>&*-]*$")
_MARK = re.compile(r"\+\+|--|->|&&|\|\||<<|>>|[=!<>]=|[-+*/%|&^]?=|[-+*/,;?()\[\]{}]|(?<!:):(?!:)")
_UNORDERED = frozenset({"+", "-", "*", "/", "==", "!=", "<=", ">="})
# What has a list in brackets and is no call of a function.
_NO_FUNCTION = re.compile(r"(?:^|\W)(?:for|if|while|switch|return|[A-Z][A-Z\d_]+|)\s*$")


@dataclass(frozen=True)
class Operand:
    text: str
    writes: frozenset[str]
    reads: frozenset[str]
    calls: frozenset[str]


@dataclass
class Code:
    # Operands that may be evaluated in any order.
    lists: list[list[Operand]] = field(default_factory=list)
    # What the functions and macros of each name change outside themselves, and what they call.
    writes: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    calls: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))


@dataclass
class _Bracket:
    start: int
    is_call: bool
    # Its text so far, less the statements of the lambdas in it.
    text: list[str] = field(default_factory=list)
    # Where in `text` each operand of the expression at hand starts, and each argument.
    operands: list[int] = field(default_factory=lambda: [0])
    arguments: list[int] = field(default_factory=lambda: [0])
    has_statements: bool = False


def read(text: str) -> Code:
    text = _DEFINE.sub(lambda found: f";{found[1]}{found[2] or '()'}{{{found[3]};}}", text)
    text = lexer.DIRECTIVE.sub("", lexer.code_only(text)).replace("this->", "")
    text = ";" + re.sub(r"\boperator\s*[-+*/%|&^<>=!,]+", "operator", text) + ";"
    code, brackets, last = Code(), [_Bracket(0, False)], 0
    for mark in _MARK.finditer(text):
        sign, inner = mark[0], brackets[-1]
        inner.text.append(text[last : mark.start()])
        last = mark.end()
        if sign in "([{" and len(brackets) < MAX_DEPTH:
            is_call = sign == "(" and not _NO_FUNCTION.search(inner.text[-1][-60:])
            brackets.append(_Bracket(mark.start(), is_call))
        elif sign in ")]}" and len(brackets) > 1:
            _note(code, inner.text, inner.operands)
            _note(code, inner.text, inner.arguments)
            brackets.pop()
            if inner.has_statements and sign == "}":
                _note_function(code, text, inner.start, mark.start())
            content = "" if inner.has_statements else "".join(inner.text)
            outer = brackets[-1]
            outer.text.append(text[inner.start] + content + sign)
            if sign == "}" and not content.strip() and text[outer.start] != "(":
                # The end of a definition or a block.
                outer.operands, outer.has_statements = [len(outer.text)], True
        else:
            inner.text.append(sign)
            if sign in _UNORDERED:
                inner.operands.append(len(inner.text))
            elif sign not in ("++", "--", "->"):
                _note(code, inner.text, inner.operands)
                inner.operands = [len(inner.text)]
                inner.arguments += [len(inner.text)] if sign == "," and inner.is_call else []
                inner.has_statements |= sign == ";"
    return code


def _note(code: Code, pieces: list[str], starts: list[int]) -> None:
    if len(starts) < 2:
        return
    texts = [
        "".join(pieces[start:end]) for start, end in zip(starts, [*starts[1:], None], strict=True)
    ]
    if any(re.search(r"[(A-Z=]|\+\+|--", each) for each in texts):
        code.lists.append([*map(_operand, texts)])


def _operand(text: str) -> Operand:
    writes = {"".join(groups) for groups in _WRITE.findall(text)}
    writes |= {_GENERATOR} if _RANDOM.search(text) else set()
    # The operand of these is not evaluated.
    evaluated = re.sub(r"\b(sizeof|decltype)\s*\([^()]*\)", "", text)
    reads = {*re.findall(_PATH, evaluated), *re.findall(r"\[\s*(\w+)", evaluated)}
    calls = map("".join, _CALLED.findall(evaluated))
    return Operand(text.strip(" \n,+-*/"), frozenset(writes), frozenset(reads), frozenset(calls))


def _note_function(code: Code, text: str, start: int, end: int) -> None:
    before = re.split(r"[;{}]", text[max(start - 600, 0) : start])[-1]
    head = _HEAD.search(before)
    if head is None or head[1] in ("for", "if", "while", "switch", "catch", "constexpr"):
        return
    name, parameters, body = head[1], head[2], text[start:end]
    references = set(re.findall(r"&\s*(\w+)", parameters))
    local = {*map("".join, _DECLARED.findall(body)), *re.findall(r"\w+", parameters)}
    local -= {*_STATIC.findall(body), *references}
    for groups in _UPDATE.findall(body):
        if (variable := re.split(r"\W", "".join(groups))[0]) not in local:
            code.writes[name].add(f"{name}&{variable}" if variable in references else variable)
    code.writes[name] |= {_GENERATOR} if _RANDOM.search(body) else set()
    code.calls[name].update(map("".join, _CALLED.findall(body)))


def effects_of_functions(files: Iterable[Code]) -> dict[str, set[str]]:
    """What each function changes, itself or through those that it calls."""
    effects: dict[str, set[str]] = defaultdict(set)
    callers = defaultdict(list)
    for code in files:
        for name, called in code.calls.items():
            effects[name] |= code.writes[name]
            for each in called:
                callers[each].append(name)
    waiting = [name for name, writes in effects.items() if writes]
    while waiting:
        name = waiting.pop()
        # What a function does to a reference may be its caller's own variable.
        passed_on = {each for each in effects[name] if "&" not in each}
        for caller in callers[name]:
            if not passed_on <= effects[caller]:
                effects[caller] |= passed_on
                waiting.append(caller)
    return {name: writes for name, writes in effects.items() if writes}


def conflict(code: Code, functions: Mapping[str, set[str]]) -> str | None:
    """Two operands of which one changes what the other uses, as text."""
    for operands in code.lists:
        writes = [
            each.writes.union(*(functions[name] for name in each.calls & functions.keys()))
            for each in operands
        ]
        for writer, written in zip(operands, writes, strict=True):
            for other, its_writes in zip(operands, writes, strict=True) if written else ():
                used = other.reads | its_writes
                if other is not writer and any(_overlap(a, b) for a in written for b in used):
                    return " ".join(f"{writer.text} and {other.text}".split())
    return None


def _overlap(first: str, second: str) -> bool:
    short, long = sorted((first, second), key=len)
    return long == short or long.startswith((f"{short}.", f"{short}->", f"{short}["))
