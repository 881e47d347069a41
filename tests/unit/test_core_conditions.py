import pytest
from hypothesis import given
from hypothesis import strategies as st

from torchweld.cxx.conditions import Undecided, evaluate

MACROS = {"ONE": "1", "YEAR": "202002L", "SUM": "1 + 1", "EMPTY": "", "LOOP": "LOOP"}
OPERATIONS = {
    "&&": lambda a, b: int(bool(a and b)),
    "||": lambda a, b: int(bool(a or b)),
    "==": lambda a, b: int(a == b),
    "<": lambda a, b: int(a < b),
    ">=": lambda a, b: int(a >= b),
    "+": lambda a, b: a + b,
    "-": lambda a, b: a - b,
}

leaves = st.integers(0, 99).map(lambda n: (str(n), n)) | st.sampled_from(
    [("ONE", 1), ("ABSENT", 0), ("defined(EMPTY)", 1), ("defined ABSENT", 0), ("0x10", 16)]
)
expressions = st.recursive(
    leaves,
    lambda inner: (
        inner.map(lambda e: (f"!({e[0]})", int(not e[1])))
        | st.tuples(inner, st.sampled_from(sorted(OPERATIONS)), inner).map(
            lambda t: (f"({t[0][0]} {t[1]} {t[2][0]})", OPERATIONS[t[1]](t[0][1], t[2][1]))
        )
    ),
    max_leaves=12,
)


@given(expressions)
def test_an_expression_has_its_value(expression):
    text, value = expression
    assert evaluate(text, MACROS.get) == bool(value)


@given(st.text("()!&|<>=+-* 01ONEdefinedLOOP,?:'", max_size=40))
def test_any_text_is_decided_or_declined(text):
    try:
        assert evaluate(text, MACROS.get) in (True, False)
    except Undecided:
        assert text.strip() not in ("0", "1")


@pytest.mark.parametrize(
    "text", ["SUM * 2 == 3", "YEAR >= 201703L", "1 || 0 && 0", "3 - 1 - 1 == 1", "-1 < 0"]
)
def test_precedence_and_expansion_are_the_preprocessors(text):
    assert evaluate(text, MACROS.get)


@pytest.mark.parametrize(
    "text", ["F(1)", "-1 < 0u", "010 == 8", "LOOP", "", "(" * 999, "1 ? 2 : 3"]
)
def test_what_is_not_certain_is_declined(text):
    with pytest.raises(Undecided):
        evaluate(text, MACROS.get)
