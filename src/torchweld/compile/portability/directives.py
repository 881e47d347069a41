"""Conditions, pragmas and attributes that are not known to mean the same to both compilers."""

import itertools
import re
from collections.abc import Mapping
from dataclasses import dataclass

from torchweld.cxx import lexer
from torchweld.cxx.conditions import Undecided, evaluate

_CONDITION = re.compile(r"#\s*(if|ifdef|ifndef|elif|elifdef|elifndef|else|endif)\b(.*)")
_ASKS_THE_COMPILER = re.compile(
    r"__has_(?!include)\w+|__is_identifier|__GNUC_PREREQ|__glibc_clang_prereq"
)
# No header defines these, so a compiler that does not has them undefined.
_OF_OTHER_PLATFORMS = re.compile(
    r"_MSC_VER|_WIN\d+|__(?:APPLE|linux|GNUC|CUDACC|CUDA_ARCH|NVCC|HIP\w*|MINGW\d+|aarch64|arm)__"
)
_MAX_UNKNOWN_MACROS = 6
_WITHOUT_EFFECT = re.compile(
    r"#\s*(error|warning|pragma\s+((GCC|clang)\s+(diagnostic|system_header)|warning|message))\b.*"
)
_PRAGMA = re.compile(r'(?:^#\s*pragma\s+|\b_Pragma\s*\(\s*"|\b__pragma\s*\()(.*)')
_SAME_PRAGMA = re.compile(
    r"(once|pack|p(ush|op)_macro|weak|message|warning|(end)?region|mark|comment|deprecated"
    r"|(no)?unroll\w*|ivdep|simd|vector|loop|intrinsic|nv_\w+|hd_\w+|diag_\w+|clang\s+diagnostic"
    r"|GCC\s+(diagnostic|system_header|visibility|poison|warning|error|unroll|ivdep))\b"
    # How a vector is summed, and how iterations are dealt out for it, is each compiler's own.
    r"|omp\b(?!.*\bsimd\b.*\breduction\b|.*\bschedule\s*\(\s*simd)"
)
# Also where a macro makes a pragma of its argument.
_GCC_OPTIONS = re.compile(r"\bGCC\s+(optimize|target)\b|\bSTDC\s+[A-Z_]+\s+ON\b")
_ATTRIBUTES = re.compile(r"__attribute(?:__)?\s*\(\s*\((.*)|\[\[\s*using\s+gnu\s*:(.*)")
_SAME_ATTRIBUTE = re.compile(
    r"_*(aligned|packed|(un)?used|visibility|(always_|no)inline|noreturn|deprecated|weak|section"
    r"|const|pure|hot|cold|flatten|format|(returns_)?nonnull|warn_unused_result|malloc|may_alias"
    r"|vector_size|(con|de)structor|init_priority|alias|fallthrough|nothrow|cleanup|dll(ex|im)port"
    r"|no_sanitize\w*|tls_model|assume_aligned|alloc_size|sentinel|host|device|retain|abi_tag)_*"
)


@dataclass(frozen=True)
class Compilers:
    """The macros that each defines by itself."""

    clang: Mapping[str, str]
    other: Mapping[str, str]

    def differ_in(self, text: str) -> bool:
        return any(
            self.clang.get(name) != self.other.get(name) or _ASKS_THE_COMPILER.fullmatch(name)
            for name in re.findall(r"\b_\w+", text)
        )

    def outcomes(self, condition: str) -> set[tuple[bool, bool]]:
        """Each pair of answers that they may give, whatever the other macros are."""
        differs = self.differ_in(condition)
        anything = {(True, True), (False, False), (True, not differs)}
        names = set(re.findall(r"\b[A-Za-z_]\w*", condition)) - {"defined", "true", "false"}
        unknown = names.difference(self.clang, self.other, _OF_OTHER_PLATFORMS.findall(condition))
        has_value = unknown & set(re.findall(r"\w+", re.sub(r"defined\W+\w+", "", condition)))
        if (
            len(unknown) > _MAX_UNKNOWN_MACROS
            or (has_value and re.search(r"[-+*<>=]", condition))
            or any(map(_ASKS_THE_COMPILER.fullmatch, names))
        ):
            return anything
        found = set()
        for values in itertools.product((None, "1"), repeat=len(unknown)):
            assumed = dict(zip(unknown, values, strict=True))
            try:
                first, second = (
                    evaluate(condition, {**each, **assumed}.get)
                    for each in (self.clang, self.other)
                )
            except Undecided:
                return anything
            found.add((first, second))
        return found


@dataclass
class _Group:
    """An open #if."""

    is_dead: bool = False
    # Both compilers have taken an earlier branch.
    is_decided: bool = False
    # The condition from which on the compilers may take different branches.
    divided_by: str | None = None


def check(text: str, compilers: Compilers) -> tuple[str, str | None]:
    """The lines that either compiler may read, and the first that they may read differently.

    `text` has no comments.
    """
    groups, live = [_Group()], []
    for line in filter(None, map(str.strip, text.split("\n"))):
        if found := _CONDITION.match(line):
            if found[1].startswith("if"):
                groups.append(_Group(False, groups[-1].is_dead, groups[-1].divided_by))
            if found[1] == "endif":
                del groups[max(len(groups) - 1, 1) :]
            elif len(groups) > 1:
                _enter(groups[-1], found[1].removeprefix("el"), found[2], line, compilers)
        elif not (groups[-1].is_dead or _WITHOUT_EFFECT.fullmatch(line)):
            if groups[-1].divided_by or _is_doubtful(line, compilers):
                return "", groups[-1].divided_by or line
            live.append(line)
    return "\n".join(live), None


def _enter(group: _Group, kind: str, rest: str, line: str, compilers: Compilers) -> None:
    if group.is_decided:
        group.is_dead = True
        return
    condition = {"ifdef": f"defined {rest}", "ifndef": f"!defined {rest}", "se": "1"}.get(
        kind, rest
    )
    outcomes = compilers.outcomes(condition)
    group.is_dead, group.is_decided = outcomes == {(False, False)}, outcomes == {(True, True)}
    if any(first != second for first, second in outcomes):
        group.divided_by = group.divided_by or line


def _is_doubtful(line: str, compilers: Compilers) -> bool:
    if _GCC_OPTIONS.search(line):
        return True
    if (pragma := _PRAGMA.search(line)) and not _SAME_PRAGMA.match(pragma[1]):
        return True
    if "_" not in line and "gnu" not in line:
        return False
    code = lexer.code_only(line)
    names = re.findall(r"\bgnu::(\w+)", code) if "[[" in code else []
    for start in re.finditer(r"__attribute|\[\[", code):
        if listed := _ATTRIBUTES.match(code, start.start()):
            names += _names_in(listed[1] or listed[2] or "?")
    return compilers.differ_in(code) or not all(map(_SAME_ATTRIBUTE.fullmatch, names))


def _names_in(attributes: str) -> list[str]:
    """Of a list that may go on past its end: "aligned(8), packed)) int x" has two."""
    names, depth = [], 0
    for token in re.findall(r"\w+|[()\]?]", attributes):
        depth += (token == "(") - (token in ")]")
        if depth < 0:
            break
        names += [token] if depth == 0 and token != ")" else []
    return names
