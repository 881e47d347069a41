import pytest
from hypothesis import given
from hypothesis import strategies as st

from torchweld.cxx.conditions import evaluate
from torchweld.kit import version_checks

MACROS = {"_MSC_VER": 1944, "ZERO": 0}
ATOMS = st.sampled_from(
    [("_MSC_VER", 1944), ("UNSET", 0), ("1950L", 1950), ("0x10", 16), ("defined(ZERO)", 1)]
) | st.just(("defined UNSET", 0))
MEANINGS = {
    "||": lambda a, b: bool(a or b),
    "&&": lambda a, b: bool(a and b),
    "<": lambda a, b: a < b,
    ">=": lambda a, b: a >= b,
    "==": lambda a, b: a == b,
    "-": lambda a, b: a - b,
}


def combined(inner):
    return inner.map(lambda a: (f"!{a[0]}", not a[1])) | st.builds(
        lambda a, op, b: (f"({a[0]} {op} {b[0]})", MEANINGS[op](a[1], b[1])),
        inner,
        st.sampled_from(sorted(MEANINGS)),
        inner,
    )


@given(st.recursive(ATOMS, combined, max_leaves=8))
def test_expressions_have_their_c_meaning(example):
    text, value = example
    assert evaluate(f"({text}) == {value:d}", {name: str(n) for name, n in MACROS.items()}.get)


@pytest.mark.parametrize(
    ("text", "value"), [("1 || 0 && 0", 1), ("!0 < 1", 0), ("2 * 3 + 1 == 7", 1), ("5 - 2 - 1", 2)]
)
def test_precedence(text, value):
    assert evaluate(f"({text}) == {value}", {}.get)


DIRECTIVES = ["\n#" + each for each in ("if", "ifdef", "elif", "else", "endif", "error")]
PIECES = [*DIRECTIVES, "_MSC_VER", "(", ")", "!", "<", "1", "defined", "/*", "*/", "\\"]


@given(st.lists(st.sampled_from(PIECES)))
def test_a_damaged_header_is_read_without_an_exception(pieces):
    for gate in version_checks.parse(" ".join(pieces)):
        assert gate.stops(MACROS) in (True, False)


def test_only_the_branch_that_is_taken_counts(tmp_path):
    header = tmp_path / "check.h"
    header.write_bytes(
        b"/* \xa9\r\n#if _MSC_VER\r\n#error in a comment\r\n#endif */\r\n"
        b"#ifdef __clang__\r\n#elif _MSC_VER < 1920 || \\\r\n _MSC_VER >= 1940\r\n"
        b"#  error no\r\n#endif\r\n"
        b"#if !defined(_M_X64)\r\n#error not about versions\r\n#endif\r\n"
    )
    assert "_MSC_VER >= 1940" in version_checks.refusal(
        header, version_checks.msvc_macros("14.40.1")
    )
    assert version_checks.refusal(header, version_checks.msvc_macros("14.39.1")) is None
    assert version_checks.refusal(header, {"_MSC_VER": 1940, "__clang__": 1}) is None
