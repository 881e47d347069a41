"""What in a project's text counts as depending on its compiler, and what does not."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from torchweld.compile import encodings
from torchweld.compile.portability import directives, evaluation_order

COMPILERS = directives.Compilers(
    {"__GNUC__": "4", "__clang__": "1", "__linux__": "1", "_OPENMP": "202011"},
    {"__GNUC__": "12", "__linux__": "1", "_OPENMP": "201511"},
)


def in_branch(condition, body="int x;"):
    return f"{condition}\n{body}\n#endif"


@pytest.mark.parametrize(
    "text",
    [
        in_branch("#if __GNUC__ >= 7"),
        in_branch("#if __GNUC__ >= OLDEST"),
        in_branch("#if defined(FAST) && !defined(__clang__)"),
        in_branch("#ifdef __clang__\n#else"),
        in_branch("#ifdef _MSC_VER\n#elif __GNUC_PREREQ(5, 0)"),
        in_branch("#if __has_builtin(__builtin_assume)"),
        in_branch("#ifdef __clang__", in_branch("#ifdef OTHER")),
        "#define VERSION (__GNUC__ * 100)",
        '#pragma GCC target("avx2")',
        '_Pragma("STDC FP_CONTRACT ON")',
        "#pragma omp simd reduction(+ : sum)",
        '__attribute__((noinline, optimize("O0"))) void f();',
        '[[gnu::optimize("O0")]] void f();',
    ],
)
def test_what_the_compilers_may_read_differently(text):
    assert directives.check(text, COMPILERS)[1] is not None


@pytest.mark.parametrize(
    "text",
    [
        in_branch("#if __GNUC__ >= 3 && defined(OWN)"),
        in_branch("#if defined(__GNUC__) || defined(__clang__)"),
        in_branch("#ifdef __GNUC__\n#elif defined(__clang__)"),
        in_branch("#if _OPENMP >= 201307"),
        in_branch("#ifdef __clang__", '#pragma clang diagnostic ignored "-Wall"'),
        in_branch("#ifdef _MSC_VER", '#pragma optimize("", off)'),
        in_branch("#if 0", in_branch("#ifdef __clang__")),
        'const char* name = "__clang__";',
        "#pragma omp parallel for reduction(+ : sum)\n#pragma unroll 4\n#pragma once",
        "int x __attribute__((aligned(sizeof(long)), __unused__)) = optimize(1);",
    ],
)
def test_what_they_read_alike(text):
    assert directives.check(text, COMPILERS)[1] is None


def conflict(text):
    code = evaluation_order.read(text)
    return evaluation_order.conflict(code, evaluation_order.effects_of_functions([code]))


NOISE = "at::Tensor noise() { return torch::randn({1}); }"


@pytest.mark.parametrize(
    "text",
    [
        "torch::complex(torch::randn({1}), torch::randn({1}));",
        "std::make_tuple(x.normal_(), at::bernoulli(p));",
        "return torch::rand_like(x) - 2 * torch::rand_like(y);",
        "Point(spread(gen), spread(gen));",
        f"{NOISE} auto twice() {{ return noise(); }} void g() {{ f(twice(), noise()); }}",
        "#define DRAW rand()\nint x = f(DRAW, DRAW);",
        "f(std::move(x), x.size(0));",
        "f(std::move(a.b), g(a));",
        "f(values[i++], values[i++]);",
        "int id() { static int last; return ++last; } int x = f(id(), id());",
        "int take(int& at) { return at++; } int x = f(take(n), take(n));",
        "run([&] { f(std::move(x), x.dim()); });",
    ],
)
def test_operands_that_depend_on_their_order(text):
    assert conflict(text)


@pytest.mark.parametrize(
    "text",
    [
        "auto a = torch::randn({1}), b = torch::randn({1});",
        "std::vector<Tensor> both{torch::randn({1}), torch::randn({1})};",
        "x = f(std::move(x), y);",
        "f(std::move(a.first), std::move(a.second));",
        "f(std::move(v[0]), std::move(v[1]), other.v);",
        "for (int i = 0, j = 9; i < j; i++, j -= i) {}",
        'dispatch(x.scalar_type(), "name", [&] { x.zero_(); });',
        "bool both = rand() && rand();",
        "int sum(int n) { int s = 0; while (n--) s += n; return s; } int x = f(sum(1), sum(2));",
        "struct I { I& operator++() { ++at; return *this; } int operator*() { return at; } int at; };",
        'f("rand()", "rand()");',
    ],
)
def test_operands_that_do_not(text):
    assert conflict(text) is None


PIECES = [
    "f",
    "(",
    ")",
    "{",
    "}",
    "[",
    "]",
    ",",
    ";",
    "x++",
    "x",
    "+",
    "=",
    "\n",
    '"',
    "#define A ",
]
DIRECTIVES = ["#if ", "#ifdef ", "#elif ", "#else", "#endif", "__clang__", "__attribute__(("]


@given(st.lists(st.sampled_from(PIECES + DIRECTIVES), max_size=40).map("".join))
def test_any_text_is_read_and_only_a_change_can_conflict(text):
    live, line = directives.check(text, COMPILERS)
    assert line is None or line in text
    assert "++" in text or "=" in text or conflict(live) is None


@pytest.mark.parametrize(
    ("content", "is_needed"),
    [
        ('f("é");'.encode(), False),
        ('f("é");'.encode("cp1252"), True),
        ("// é\nf();".encode("cp1252"), False),
        ("// 表\nf();".encode("cp932"), True),
        ('f("é");'.encode("utf-16"), False),
    ],
)
def test_a_code_page_matters_outside_comments(content, is_needed):
    assert encodings.needs_code_page(content.decode("latin-1")) == is_needed
