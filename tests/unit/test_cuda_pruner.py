import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from torchweld.compile.cuda import device_code
from torchweld.compile.cuda.pruner.blocks import Index
from torchweld.compile.cuda.pruner.main import pruned
from torchweld.cxx.declarations import Unbalanced, pair_braces, split

DEVICE = "__attribute__((device))"


def kept(header, own, index=None):
    parts = (
        ("/kit/cuda_runtime.h", "struct dim3;"),
        ("k.cu", ""),
        ("/kit/a.h", header),
        ("k.cu", own),
    )
    text = "".join(f'# 1 "{name}"\n{code}\n' for name, code in parts)
    return (
        pruned(text, ["/kit"], index or Index({}))
        .partition("struct dim3;")[2]
        .rpartition('# 1 "k.cu"')[0]
    )


@pytest.mark.parametrize(
    ("code", "kind", "names"),
    [
        (
            "template <class T, bool = (1 > 0)> struct A<T*> final : B<T{}> { int x; };",
            "class",
            "A",
        ),
        ("typedef struct { int x; } point, *pointer;", "class", "point pointer"),
        ("enum colour : int { red = 1, green };", "enum", "colour red green"),
        ("A::A(int x) : a{x}, b{} { f(); }", "function", "A"),
        (
            "template <class T> requires requires(T t) { t.x; } auto f(T t = {}) -> int {}",
            "function",
            "f",
        ),
        (
            "bool operator<(A, B) noexcept(noexcept(A{} < B{})) { return 1; }",
            "function",
            "operator",
        ),
        ("typedef void (*handler)(int);", "alias", "handler"),
        (
            "template <class T> concept small = requires { T::x; } && (sizeof(T) < 4);",
            "alias",
            "small",
        ),
        ("static constexpr bool is_signed = T(-1) < T(0);", "variable", "is_signed"),
        ("const auto twice = [](int x) { return 2 * x; };", "variable", "twice"),
        ("void (*callback)(int);", "variable", "callback"),
        ("inline namespace a::b { int x; }", "namespace", "a b"),
    ],
)
def test_a_declaration_ends_where_it_should_and_has_its_names(code, kind, names):
    text = code + " int next;"
    first, second = split(text, pair_braces(text), 0, len(text))
    assert (first.kind, second.names) == (kind, ("next",))
    assert set(names.split()) <= set(first.names)


@given(
    st.lists(
        st.sampled_from([*"{}();<>=,:", "struct ", "a ", "namespace ", "operator", "requires "])
    )
)
def test_any_text_is_covered_in_order(pieces):
    text = "".join(pieces)
    try:
        found = [*split(text, pair_braces(text), 0, len(text))]
    except Unbalanced:
        return
    edges = [edge for each in found for edge in (each.start, each.body, each.body_end, each.end)]
    assert edges == sorted(edges)
    assert not text[found[-1].end if found else 0 :].strip("; ")


@pytest.mark.parametrize(
    ("header", "own", "stays", "goes"),
    [
        ("struct A { B b; void used(); void other(C); }; struct B {}; struct C {};", "A a; a.used();", "struct B", "struct C"),
        ("int f(int); int f(float); int g();", "f(1)", "f(float)", "g()"),
        ("namespace n { int x; } namespace m { int x = 2; }", "n::x", "int x;", "= 2"),
        ("namespace n { inline namespace v1 { int x; } int y; }", "n::x", "int x", "int y"),
        ("template <class T> struct H; struct A; struct B; template <> struct H<A> {}; template <> struct H<B> {};", "H<A>", "H<A>", "H<B>"),
        ("struct A {}; struct B {}; int operator+(A, A); int operator+(B, B);", "A a;", "(A, A)", "(B, B)"),
        ("int helper(); inline int host() { return helper(); }", "host()", "host() {__torchweld_pruned", "helper"),
        ("int a(); int b(); constexpr int f() { return a(); } inline int g() { return b(); }", "f() g()", "int a()", "int b()"),
        (f"struct E {{ void operator()(X); }}; struct X; namespace n {{ {DEVICE} constexpr E tag{{}}; }}", "", "E tag", "operator"),
        ("struct A { virtual void first(); virtual void second(); };", "A a;", "first", "second"),
        ("#pragma pack(push, 1)\nstruct A {};\n#pragma nv_exec_check_disable\nvoid f();", "", "pack", "nv_exec"),
    ],
)  # fmt: skip
def test_only_what_the_file_can_reach_stays(header, own, stays, goes):
    text = kept(header, own)
    assert stays in text
    assert goes not in text


@given(st.lists(st.tuples(st.integers(0, 3), st.booleans()), max_size=12))
def test_what_stays_keeps_its_line_with_any_index(declarations):
    header, own, lines, index = "", "", {}, Index({})
    for number, (gap, is_used) in enumerate(declarations):
        header += "\n" * gap + f"int\nv{number};"
        own += f" v{number}" * is_used
        lines |= {f"v{number}": header.count("\n") + 1} if is_used else {}
    text, found, line = kept(header, own, index), {}, 0
    for each in text.split("\n"):
        found |= dict.fromkeys(re.findall(r"v\d+", each), line)
        line = int(each.split()[1]) if each.startswith("# ") else line + 1
    assert found == lines
    assert kept(header, own, index) == text


def test_parameters_are_laid_out_as_ptx_declares_them():
    ptx = ".visible .entry k(\n.param .u8 a,\n.param .align 16 .b8 b[32],\n.param .u64 .ptr .align 1 c\n)"
    stub = "__cudaRegisterVariable(__T6, __shadow_var(c,::c), 0, 12UL, 1, 0);"
    assert device_code.read(ptx, stub) == (
        {"k": [(1, 0), (32, 16), (8, 48)]},
        {"c": (12, True)},
        False,
    )


@pytest.mark.parametrize(
    ("header", "own", "needed"),
    [
        ("struct R; template <class T> auto f(T) -> R; using U = decltype(f(1));", "U u;", "f(T)"),
        (
            "struct S; namespace a { void operator>>(S&, S&); } namespace b { using a::operator>>; }",
            "using namespace b;",
            "operator>>(S&",
        ),
    ],
)
def test_a_function_stays_that_needs_no_argument_of_its_types(header, own, needed):
    assert needed in kept(header, own)


def test_a_namespace_that_only_a_device_variable_opens_brings_no_operator():
    header = "struct S; namespace a { S& operator+(S&, S&); }\n"
    header += "namespace b { using a::operator+; __attribute__((device)) int unused; }"
    text = kept(header, "int i;")
    assert "unused" in text and "operator" not in text
