import itertools
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from torchweld.compile.repair.editing import repaired
from torchweld.compile.repair.entries import REPAIRS
from torchweld.frontends.setup_py import repairs as script_repairs
from torchweld.kit import llvm


def repair(start):
    (found,) = (each for each in REPAIRS if each.title.startswith(start))
    return found


@given(st.lists(st.sampled_from(["long", "uint", " and ", "AT_CHECK", "lerp(", "small", "1.0d"])))
def test_comments_and_strings_are_never_edited(words):
    inside = " ".join(words)
    text = f'// {inside}\r\n/* {inside} */ f("{inside}", R"({inside})");\r\n'
    assert repaired(text, REPAIRS) == text


def test_long_changes_only_where_windows_makes_it_narrow():
    before = "long a; unsigned long int b; long long c; long double d; along e;"
    after = "int64_t a; uint64_t b; long long c; long double d; along e;"
    assert repaired(before, [repair("long")]) == f"#include <cstdint>\n{after}"


def test_a_header_goes_inside_the_guard_and_outside_conditions():
    before = "#ifndef H\r\n#define H\r\n#if A\r\n#include <a>\r\n#endif\r\n#include <b>\r\nFLT_MAX"
    expected = before.replace("#include <b>", "#include <cfloat>\r\n#include <b>")
    assert repaired(before, [repair("<cfloat>")]) == expected


# Only an older cl, or C++17, rejects these. So the errors are written here and not provoked.
@pytest.mark.parametrize(
    ("error", "before", "after"),
    [
        ('k.cu(3): error: identifier "and" is undefined', "a and not b or c", "a && ! b || c"),
        (
            "k.cu(9): error C2975: 'B': invalid template argument for 'pick'",
            "constexpr bool B = true; static constexpr int N = 1;",
            "static constexpr bool B = true; static constexpr int N = 1;",
        ),
    ],
)
def test_edits_for_cl(error, before, after):
    assert repaired(before, [e for e in REPAIRS if e.answers(error, "windows")]) == after
    assert repaired(before, [e for e in REPAIRS if e.answers(error, "linux")]) == before


CONDITIONALS = """#define CALL(...) {__VA_ARGS__}
CALL(a, CALL(b
#ifdef A
  c(")")
#  if B
  d
#  endif
#elif B
  e
#else
  f
#endif
  g)
#ifndef B
  h
#endif
); plain(
#ifdef A
i
#endif
)
"""


@pytest.mark.parametrize("defines", [*itertools.product(["-UA", "-DA"], ["-UB", "-DB"])])
def test_hoisted_directives_choose_the_same_code(defines):
    def tokens(text):
        command = [*llvm.tool("clang"), "-E", "-P", "-xc++", *defines, "-"]
        return "".join(subprocess.check_output(command, input=text, text=True).split())

    hoisted = repaired(CONDITIONALS, [repair("directives")])
    assert hoisted.count("CALL(a") == 8
    assert tokens(hoisted) == tokens(CONDITIONALS)


@pytest.mark.parametrize(
    ("error", "script"),
    [
        (
            "    return locals()['version']\nKeyError: 'version'",
            "def f():\n    exec(open(path).read())\n    return locals()['version']\nversion = f()",
        ),
        ("No module named 'imp'", "import imp\nversion = imp.load_source('v', path).version"),
        (
            "module 'configparser' has no attribute 'SafeConfigParser'",
            "import configparser\np = configparser.SafeConfigParser()\n"
            "p.readfp(['[s]', *open(path)])\nversion = p.getint('s', 'version')",
        ),
    ],
)
@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::ResourceWarning")
def test_idioms_of_setup_py_that_later_pythons_broke(tmp_path, error, script):
    (tmp_path / "v.py").write_text("version = 7")
    chosen = [each for each in script_repairs.REPAIRS if each.answers(error, "linux")]
    scope, text = {"path": str(tmp_path / "v.py")}, script_repairs.applied(script, chosen)
    exec(text, scope)
    assert (len(chosen), text != script, scope["version"]) == (1, True, 7)
