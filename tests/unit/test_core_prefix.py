import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import write_files

from torchweld.compile.pch.leading_includes import leading_inclusions
from torchweld.toolchain.model import Compile

KIT = {
    "kit/torch/all.h": "",
    "kit/torch/extension.h": "",
    "kit/torch/torch.h": "#include <torch/all.h>\n#ifdef BIND\n#include <torch/extension.h>\n#endif",
}
ALL = "#include <torch/all.h>\n"


def scan(root, source, others=None, **job):
    write_files(root, {**KIT, "a.cpp": source, **(others or {})})
    compile_job = Compile(root / "a.cpp", "c++", root, system_dirs=(root / "kit",), **job)
    return leading_inclusions(compile_job, {"__linux__": "1"})


@pytest.mark.parametrize(
    "source",
    [
        ALL,
        "// a\n/* b\n#include <torch/extension.h> */\n#pragma once\n#include <vector>\n" + ALL,
        b'\xef\xbb\xbf# include "torch/all.h" // caf\xe9\r\n',
        "#ifdef _WIN32\n#include <windows.h>\nint x;\n#elif __linux__\n" + ALL + "#else\nx\n#endif",
        "#if 0\n#if F(x)\n#endif\n#else\n#include \\\n<torch/all.h>\n#endif",
        "#include <torch/torch.h>",
        ALL + "int x;\n#include <torch/extension.h>",
    ],
)
def test_the_leading_header_is_found(tmp_path, source):
    assert [each.header for each in scan(tmp_path, source)] == ["torch/all.h"]


@pytest.mark.parametrize(
    "before",
    [
        "int x;",
        "#include <windows.h>",
        "#pragma pack(1)",
        "#include NAME",
        '#include "a.cpp"',
        "#if __has_include(<x>)\n#endif",
        "#ifdef __has_include\n#endif",
        '#if 0\nR"(\n#endif\n',
        "#ifdef ABSENT",
    ],
)
def test_nothing_is_moved_above_what_could_matter(tmp_path, before):
    assert scan(tmp_path, f"{before}\n{ALL}") == []


def test_the_projects_headers_and_defines_are_followed(tmp_path):
    header = {"inc/own.h": "#ifndef OWN_H\n#define OWN_H\n#include <torch/torch.h>\nint x;\n#endif"}
    found = scan(
        tmp_path,
        '#include "own.h"',
        header,
        include_dirs=(tmp_path / "inc",),
        defines=(("BIND", "1"),),
    )
    assert [each.header for each in found] == ["torch/all.h", "torch/extension.h"]
    assert found[-1].late_macros == {"OWN_H"}
    assert found[-1].tested == {"OWN_H", "BIND"}


def test_a_macro_is_early_only_before_any_outside_header(tmp_path):
    (found,) = scan(tmp_path, "#define A 2\n#include <cmath>\n#define B\n#undef C\n" + ALL)
    assert found.early_macros == (("A", "2"),)
    assert found.late_macros == {"B", "C"}


def test_headers_that_may_answer_a_condition_are_named(tmp_path):
    source = "#include <cfenv>\n#if FE_UPWARD\n#define A\n#endif\n#include <vector>\n"
    (found,) = scan(tmp_path, source + ALL)
    assert (found.tested, found.consulted) == ({"FE_UPWARD"}, ("cfenv",))


def test_a_projects_own_copy_of_a_torch_header_is_not_torchs(tmp_path):
    own = {"inc/torch/all.h": "int x;"}
    assert scan(tmp_path, ALL, own, include_dirs=(tmp_path / "inc",)) == []


@given(
    st.lists(st.sampled_from(["#if 1", "#if 0", "#else", "#endif", "#elif", "/*", "*/", '"', "#"]))
)
def test_code_always_ends_the_prefix(tmp_path_factory, lines):
    source = "\n".join(["int x;", *lines, ALL])
    assert scan(tmp_path_factory.getbasetemp() / "scan", source) == []
