import pytest
from support import write_files

from torchweld.compile import fallback
from torchweld.toolchain.model import Compile

UNKNOWN = "use of undeclared identifier 'y'"


@pytest.mark.parametrize(
    ("source", "message", "is_retried"),
    [
        ("int f() {\n return y; }", UNKNOWN, False),
        ("template <class T> struct S {};\nint f() { return y; }", UNKNOWN, False),
        ("template <class T> struct S { void f() { {}\n y; } };", UNKNOWN, True),
        ("#if __GNUC__ < 5\nint x = y;", UNKNOWN, True),
        ("\nint x = __builtin_y();", "use of undeclared identifier '__builtin_y'", True),
        ("\nint x", "expected ';' after top level declarator", False),
        ('\n#include "absent.h"', "'absent.h' file not found", False),
        ('\n#include "INC\\Own.h"', "'INC\\Own.h' file not found", True),
        ("\nodd", "something that only clang minds", True),
    ],
)
def test_only_what_another_compiler_might_take_is_retried(tmp_path, source, message, is_retried):
    write_files(tmp_path, {"a.cpp": source.encode(), "inc/own.h": ""})
    job = Compile(tmp_path / "a.cpp", "c++", tmp_path)
    assert (fallback.from_errors(f"a.cpp:2:1: error: {message}", job) is not None) == is_retried
