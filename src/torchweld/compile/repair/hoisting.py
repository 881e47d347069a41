"""Move directives out of macros' arguments, where GCC reads them and MSVC does not."""

import json
import re
from itertools import pairwise

# Each conditional doubles the call.
MAX_CONDITIONALS = 8

_DIRECTIVE = r"^[ \t]*#[ \t]*(\w*)((?:.*\\\r?\n)*.*)\n?"
_STRUCTURE = re.compile(rf"{_DIRECTIVE}|(\b[A-Z][A-Z0-9_]+\s*)?\(|\)", re.MULTILINE)


def hoisted(text: str, code: str) -> str:
    """`code` is `text` with its comments and literals blanked."""
    pieces, last, start, depth = [], 0, 0, 0
    for mark in _STRUCTURE.finditer(code):
        if mark[1] is not None or not (depth or mark[3]):
            continue
        start = start if depth else mark.start()
        depth += -1 if mark[0] == ")" else 1
        call = slice(start, mark.end())
        if not depth and len(re.findall(r"#\s*if", code[call])) <= MAX_CONDITIONALS:
            pieces += [text[last:start], _in_each_branch(text[call], code[call])]
            last = mark.end()
    return "".join(pieces) + text[last:]


def _in_each_branch(call: str, code: str) -> str:
    """The call, once for each branch of its first conditional."""
    directives = [*re.finditer(_DIRECTIVE, code, re.MULTILINE)]
    own, depth = [], 0
    for each in directives:
        depth += each[1].startswith("if")
        if depth == 1 and each[1].startswith(("if", "el", "endif")):
            own.append(each)
        depth -= each[1] == "endif"
        if own and not depth:
            break
    end = "\r\n" if "\r\n" in call else "\n"
    if not own:
        for each in reversed(
            [each for each in directives if each[1] == "pragma" and '"' not in each[2]]
        ):
            pragma = f"_Pragma({json.dumps(each[2].strip(), ensure_ascii=False)}){end}"
            call = call[: each.start()] + pragma + call[each.end() :]
        return call
    if depth:
        return call
    before, after = slice(own[0].start()), slice(own[-1].end(), None)
    branches = [(call[slice(*a.span())], slice(a.end(), b.start())) for a, b in pairwise(own)]
    if own[-2][1] != "else":
        branches.append((f"#else{end}", slice(0)))
    calls = (
        heading + _in_each_branch(*(e[before] + e[body] + e[after] for e in (call, code))) + end
        for heading, body in branches
    )
    return f"{end}{''.join(calls)}#endif{end}"
