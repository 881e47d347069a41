"""Reading what CMake writes: its graph, its command lines and its messages."""

import os
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from torchweld.base.findings import UsageError
from torchweld.frontends.cmake import failures, link_line, ninja_file, options, shell
from torchweld.target.platform import Platform

TREE = Path("/tree").absolute()
on_posix = pytest.mark.skipif(os.name == "nt", reason="needs /bin/sh")


def graph(folder, text):
    (folder / "build.ninja").write_text(text, "utf-8")
    return ninja_file.read(folder / "build.ninja")


def test_a_step_has_its_inputs_by_kind_and_its_rules_command(tmp_path):
    (tmp_path / "rules.ninja").write_text("rule RUN\n  command = tool $FLAGS $\n    ${MORE}\n")
    steps = graph(
        tmp_path,
        f"# costs $\nwork = {tmp_path.as_posix().replace(':', '$:')}/\ninclude rules.ninja\n"
        "build a.o | ${work}a.o b.o: RUN ../a.c | a.h || first\n"
        "  FLAGS = -DPRICE=$$5\n  MORE = x = y\n\ndefault a.o\n",
    )
    step = steps[tmp_path / "b.o"]
    assert step.outputs == [tmp_path / "a.o", tmp_path / "b.o"]
    assert step.inputs == [tmp_path.parent / "a.c"]
    assert (step.implicit_inputs, step.after) == ([tmp_path / "a.h"], [tmp_path / "first"])
    assert step.get("command") == "tool -DPRICE=$5 x = y"


@given(st.lists(st.text("a é$:#=", min_size=1).map("f{}x".format), min_size=1, unique=True))
def test_any_file_name_survives_ninjas_escapes(tmp_path_factory, names):
    folder = tmp_path_factory.getbasetemp()
    escaped = (n.replace("$", "$$").replace(" ", "$ ").replace(":", "$:") for n in names)
    steps = graph(folder, f"build all: phony {' '.join(escaped)}\n")
    assert steps[folder / "all"].inputs == [Path(os.path.join(folder, name)) for name in names]


@given(st.lists(st.text('a \t"\\%^', max_size=8)))
def test_windows_command_lines_split_as_they_were_joined(words):
    assert shell.split_windows(subprocess.list2cmdline(words)) == words


@on_posix
def test_posix_command_lines_split_as_the_shell_would():
    assert shell.split(r'-DA="\"it \$HOME\"" -Wl,-rpath,\$ORIGIN') == (
        '-DA="it $HOME"',
        "-Wl,-rpath,$ORIGIN",
    )
    assert shell.split("-a `echo -b -c`") == ("-a", "-b", "-c")


def test_libraries_keep_the_mode_that_was_on_where_they_stood():
    words = (
        "-Wl,--no-as-needed,x/libk.so -Wl,--as-needed -Wl,--push-state,--whole-archive x/libw.a "
        "-Wl,--pop-state x/libp.a -Wl,-Bstatic -lz -Wl,-Bdynamic -lm -L lib -Wl,-z,defs "
        "-Wl,-rpath,/here -Wl,-rpath,$ORIGIN/lib -Wl,--start-group -shared"
    )
    line = link_line.read(words.split(), ["-O2", "-fsanitize=address"], TREE)
    kept, whole, plain = (TREE / "x" / name for name in ("libk.so", "libw.a", "libp.a"))
    assert line.libraries == [kept, whole, plain, ":libz.a", "m"]
    assert (line.kept, line.whole, line.folders) == ([kept], [whole], [TREE / "lib"])
    assert line.flags == ["-fsanitize=address", "-Wl,-z,defs", "-Wl,-rpath,$ORIGIN/lib"]


def test_a_link_line_for_windows():
    words = "/machine:x64 /DEF:a.def -LIBPATH:d /WHOLEARCHIVE:s/w.lib user32.lib -INCLUDE:f -ltcg"
    line = link_line.read(words.split(), [], TREE)
    assert line.libraries[:2] == [TREE / "s/w.lib", "user32.lib"]
    assert (line.whole, line.folders) == ([TREE / "s/w.lib"], [TREE / "d"])
    assert line.flags[:2] == ["/DEF:a.def", "-INCLUDE:f"]


def test_a_library_that_was_not_found_is_named():
    output = (
        "-- Could NOT find Optional (missing: X)\n"
        "CMake Error: The following variables are used in this project, but they are set to "
        "NOTFOUND.\nPlease set them or make sure they are set and tested correctly:\nOCL_LIB\n"
    )
    found = failures.of_configure(output, SimpleNamespace(platform=Platform.WINDOWS))
    assert (found.id, "OCL_LIB for windows" in found.message) == ("cmake-dependency-missing", True)


def test_only_an_error_asks_for_cuda():
    assert failures.asks_for_cuda("CMake Error at x:\n  No CMAKE_CUDA_COMPILER could be found.")
    assert not failures.asks_for_cuda("-- Could NOT find CUDA\nCMake Error at x:\n  Unknown")


@pytest.mark.parametrize("define", ["LOUD", "=1", "CMAKE_CXX_COMPILER:FILEPATH=g++"])
def test_options_that_cannot_work_are_refused(define):
    with pytest.raises(UsageError):
        options.check([define])


def test_scikit_builds_variables():
    pyproject = {
        "build-system": {"build-backend": "scikit_build_core.build"},
        "project": {"name": "my-ops", "version": "1.2rc1"},
        "tool": {"scikit-build": {"cmake": {"define": {"A": ["x", "y"]}, "args": ["-DB=1", "-G"]}}},
    }
    assert {"SKBUILD_PROJECT_NAME=my_ops", "SKBUILD_PROJECT_VERSION=1.2", "A=x;y", "B=1"} <= {
        *options.of_project(pyproject)
    }
