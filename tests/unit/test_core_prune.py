"""What may be left out of torch's headers, shown on a miniature of them."""

import contextlib
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import write_files

from torchweld.compile.prune import index
from torchweld.compile.prune.per_file import View
from torchweld.compile.prune.pruned_tree import PrunedTree
from torchweld.cxx import lexer
from torchweld.cxx.mentions import Unbalanced, declarations, is_pasted_from, mentions
from torchweld.engine.result import Result

API = "torch/csrc/api/include/torch"
NAMES = st.from_regex(r"[a-z]{1,4}_[a-z0-9]{0,3}", fullmatch=True)
FORMS = (
    "void NAME(int a = f(1), char b = '(');",
    "template <class T = std::vector<int>> T NAME(T x) noexcept(true) { if (x) { g(); } }",
    "struct TORCH_API NAME final : public Base<int, 2> { void method() {} int field; };",
    'static const char* NAME = "} namespace x {";',
    "using NAME = std::function<void(int)>;",
    "enum class NAME : char { inner };",
    "C10_SOME_PRAGMA(push)\ninline auto NAME() -> int { return 1; } // other() {",
)


def declared(text):
    return {(each.scope, name) for each in declarations(text) for name in each.names}


@given(st.lists(st.tuples(st.lists(NAMES, max_size=2), NAMES, st.sampled_from(FORMS))))
def test_each_declaration_is_found_in_its_namespace(planted):
    text = "".join(
        "".join(f"namespace {each} {{\n" for each in scope)
        + form.replace("NAME", name)
        + "\n}" * len(scope)
        + "\n"
        for scope, name, form in planted
    )
    assert declared(text) == {(tuple(scope), name) for scope, name, _ in planted}


@given(st.text("ab:;{}()<>\"'/*\\\n# R", max_size=60))
def test_any_text_is_read_or_called_unbalanced(text):
    assert all(isinstance(each, str) for each in mentions(text))
    with contextlib.suppress(Unbalanced):
        assert all(
            each.head in lexer.DIRECTIVE.sub("", lexer.code_only(text))
            for each in declarations(text)
        )


def test_the_values_of_a_plain_enum_are_declared_too():
    assert declared("enum Mode { fast = 1, slow };") == {((), n) for n in ("Mode", "fast", "slow")}


@pytest.mark.parametrize(
    ("code", "present", "absent"),
    [
        ("x.sum() + p->mean() + at::std(x)", {"std", "at::std", "at::"}, {"sum", "mean"}),
        ("int data; // torch::nn::Linear", {"data"}, {"data::", "nn::"}),
        ("namespace F = torch :: nn;", {"nn::", "torch::nn"}, set()),
        ("using namespace torch::indexing;", {"namespace indexing"}, {"namespace torch"}),
        ("namespace torch::mine {}", {"namespace torch", "namespace mine"}, set()),
        ('f(R"x(" )x"); erf(y); char c = \'"\'; tan(z);', {"erf", "tan"}, {"x"}),
        ('printf(PRIuPTR"x("); erf(y); u8R"-(")-"; 0x1F', {"erf"}, {"x1F"}),
        ("#define OP at::\\\r\nfrac", {"at::frac"}, set()),
        ("f(xs...); Ts...rest; x.Base::cummax()", {"rest", "cummax"}, set()),
        ("#include <torch/csrc/jit/load.h>", set(), {"load", "jit"}),
    ],
)
def test_what_counts_as_a_mention(code, present, absent):
    assert present <= mentions(code)
    assert not absent & mentions(code)


@given(st.lists(NAMES, min_size=2, max_size=4), st.sets(NAMES))
def test_a_pasted_name_is_known_by_its_pieces(pieces, others):
    assert is_pasted_from("".join(pieces), {*pieces, *others})
    assert not is_pasted_from("".join(pieces) + "Z", {*pieces, *others})


def operator(name, also=""):
    return f"#include <c10/Scalar.h>\n{also}\ninline at::Tensor {name}(int x) {{}}\n"


def drawn(tmp_path, headers, kept=""):
    files = {
        "torch/extension.h": "#include <ATen/Functions.h>\n#include <torch/kept.h>\n"
        + "".join(f"#include <torch/{name}>\n" for name in headers),
        f"{API}/kept.h": kept,
        "ATen/Functions.h": "".join(f"#include <ATen/ops/{n}.h>\n" for n in ("a", "b", "c", "d")),
        **{f"ATen/ops/{name}.h": operator(name) for name in "abc"},
        "ATen/ops/d.h": operator("d", "#include <tuple>"),
        **{f"{API}/{name}": text for name, text in headers.items()},
    }
    root = write_files(tmp_path, files)
    return index.build([root, (root / API).parent], 1)


def test_a_stand_in_has_the_directives_and_nothing_else(tmp_path):
    text = '#pragma once\n#include "kept.h"\nnamespace torch::nn {\n#define A \\\n1\nint x;\n}\n'
    found = drawn(tmp_path, {"nn.h": text})
    assert found["stand_ins"] == {
        f"{API}/nn.h": f"#pragma once\n#include <{API}/kept.h>\n#define A 1\n"
    }
    assert found["triggers"] == [("A",), ("nn::",)]
    assert found["changed"] == ["ATen/Functions.h", f"{API}/nn.h", "torch/extension.h"]


def test_operators_stay_when_a_header_calls_them_or_they_bring_an_include(tmp_path):
    found = drawn(tmp_path, {}, kept="inline void f() { at::b(1); x.c(); }")
    assert found["operators"] == {"c": ["ATen/ops/c.h"]}


@pytest.mark.parametrize(
    "text",
    [
        "namespace at { std::ostream& operator<<(std::ostream&, const Tensor&); }",
        "namespace torch { using namespace at; }",
        "template <> struct std::hash<long double> {};",
        "#if A\nnamespace torch::nn {\n#else\nnamespace torch::nn {\n#endif\nint x; }",
    ],
)
def test_a_header_that_acts_without_being_named_stays(tmp_path, text):
    assert drawn(tmp_path, {"nn.h": text})["stand_ins"] == {}


def test_a_header_stays_for_another_that_includes_and_names_it(tmp_path):
    headers = {
        "nn.h": "#include <torch/optim.h>\nnamespace torch::nn { optim::Step Module; }",
        "optim.h": "namespace torch::optim { struct Step {}; }",
        "data.h": "namespace torch::data { struct Loader {}; }",
    }
    kept = "#include <torch/nn.h>\nint x = torch::nn::Module; namespace data { struct Loader; }"
    assert [*drawn(tmp_path, headers, kept)["stand_ins"]] == [f"{API}/data.h"]


def test_what_arguments_can_find_is_needed_by_its_bare_name(tmp_path):
    text = "namespace at { void blend(const Tensor&); } namespace torch { void save(int); }"
    assert drawn(tmp_path, {"serialize.h": text})["triggers"] == [
        ("blend",),
        ("namespace torch", "save"),
        ("torch::save",),
    ]


@pytest.mark.parametrize(
    ("output", "is_retried"),
    [
        ("a.cpp:1:2: error: no member named 'c' in namespace 'at'", True),
        ("a.cpp:1:2: error: no member named 'Linear' in namespace 'torch::nn'", True),
        ("a.cpp:1:2: error: member access into incomplete type 'Node'", True),
        ('k.cu(3): error: identifier "Module" is undefined', True),
        ("/x/torch/include/ATen/Kept.h(9): error: expected a declaration", True),
        ("\x1b[1ma.cpp:1:2: \x1b[0;1;31merror: \x1b[0mcoloured", True),
        ("a.cpp:1:2: error: no member named 'sizez' in 'at::Tensor'", False),
        ("a.cpp:1:2: error: expected ';'\na.cpp:5:1: error: unknown type name 'Module'", False),
        ("a.cpp:1:2: fatal error: 'torch/nn/absent.h' file not found", False),
        ("", False),
    ],
)
def test_only_an_error_that_the_cut_may_have_caused_is_retried(tmp_path, output, is_retried):
    found = drawn(tmp_path, {"nn.h": "namespace torch::nn { struct Module {}; }"})
    ctx = SimpleNamespace(kit=SimpleNamespace(torch=SimpleNamespace(include_dir=tmp_path)))
    view = View(None, PrunedTree(Result(data=found), 1, ctx), frozenset(), frozenset(), ctx)
    assert view.may_explain(output, is_proven=False) == is_retried
