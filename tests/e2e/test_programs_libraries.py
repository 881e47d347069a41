"""Exports, prebuilt libraries, prefixes and bundling. Nothing here includes torch's headers."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from programs_support import ON_WINDOWS, TOOLCHAINS, Bench, artifact, target
from support import finding_ids, torchweld

from torchweld.base import cache
from torchweld.binary.images import read_image

SHAPES_H = """
#pragma once
#ifdef _WIN32
#ifdef SHAPES_EXPORTS
#define API __declspec(dllexport)
#else
#define API __declspec(dllimport)
#endif
#else
#define API
#endif
struct Shape { virtual ~Shape(); virtual int sides() const; static int made(); };
template <class T> T doubled(T value);
API int marked();
int from_static();
"""
SHAPES = """
#include "shapes/shapes.h"
Shape::~Shape() {}
int Shape::sides() const { return 4; }
int Shape::made() { return 5; }
template <class T> T doubled(T value) { return value + value; }
template int doubled<int>(int);
API int marked() { return 7; }
"""
PRINT = '#include <stdio.h>\n{}\nint main() {{ printf("%d\\n", {}); }}\n'
MODULE = """
#include <Python.h>
int answer(void);
static PyObject *ask(PyObject *self, PyObject *none) { return PyLong_FromLong(answer()); }
static PyMethodDef methods[] = {{"ask", ask, METH_NOARGS}, {0}};
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "_C", 0, 0, methods};
PyMODINIT_FUNC PyInit__C(void) { return PyModuleDef_Init(&module); }
"""
PACKAGE = '[project]\nname = "{}"\nversion = "1"\n'


@pytest.fixture(params=TOOLCHAINS)
def bench(request):
    return Bench(request, request.param)


@pytest.fixture(params=ON_WINDOWS)
def windows(request):
    return Bench(request, request.param)


@pytest.fixture
def linux(request):
    return Bench(request, "linux-clang")


def names_in(folder):
    return sorted(e.relative_to(folder).as_posix() for e in folder.rglob("[!.]*") if e.is_file())


def vendor_prefix(bench, value=41):
    """A third party's library, which needs another, outside any project."""
    files = {
        "pyproject.toml": target("vendor", "shared", ["vendor.c"], links=["inner"])
        + target("inner", "shared", ["inner.c"]),
        "vendor.h": "int vendor(void);",
        "vendor.c": "int inner(void); int vendor(void) { return inner(); }",
        "inner.c": f"int inner(void) {{ return {value}; }}",
    }
    library = artifact(bench.build(bench.project(files, "vendor")), "shared", "vendor")
    return library.parent.parent.rename(bench.folder / "prefix")


def python(*wheels, code):
    extras = (part for wheel in wheels for part in ("--with", wheel))
    return torchweld("run", *extras, "--", "python", "-c", code).stdout.strip()


def test_a_library_needs_no_macros_and_comes_with_its_headers(bench):
    calls = "Shape().sides() + Shape::made() + doubled(3) + marked() + from_static()"
    project = bench.project(
        {
            "pyproject.toml": target("app", "executable", ["app.cpp"], links=["shapes", "unused"])
            + target("shapes", "shared", ["shapes.cpp"], include_dirs=["include"], links=["base"])
            + target("base", "static", ["base/base.cpp"])
            + target("unused", "shared", ["base/unused.c"]),
            "include/shapes/shapes.h": SHAPES_H,
            "shapes.cpp": SHAPES,
            "base/base.cpp": "int from_static() { return 100; }",
            "base/unused.c": "static int nothing;",
            "app.cpp": PRINT.format('#include "shapes/shapes.h"', calls),
        }
    )
    report = bench.build(project)
    program, dll = artifact(report, "executable"), bench.platform.shared_library("shapes")
    assert names_in(program.parent) == sorted([program.name, dll])
    assert bench.run_moved(program).output == "122\n"
    binaries = [f"bin/{dll}", "lib/shapes.lib"] if bench.is_windows else [f"lib/{dll}"]
    prefix = artifact(report, "shared", "shapes").parent.parent
    assert names_in(prefix) == sorted([*binaries, "include/shapes/shapes.h"])
    assert ("vc-runtime-needed" in finding_ids(report, "note")) == (
        bench.is_windows and not any(program.parent.glob("vcruntime*"))
    )


def test_data_gets_an_edit_that_works(windows):
    header = "struct Counts {{ {0} static int count; }};\n{0} extern int level;"
    project = windows.project(
        {
            "pyproject.toml": target("app", "executable", ["app.cpp"], links=["state"])
            + target("state", "shared", ["state.cpp"]),
            "state.h": header.format(""),
            "state.cpp": '#include "state.h"\nint Counts::count = 2; int level = 40;',
            "app.cpp": PRINT.format('#include "state.h"', "level + Counts::count"),
        }
    )
    (finding,) = windows.build(project, status=1)["findings"]
    assert finding["id"] == "dllimport-missing"
    assert "app.cpp" in finding["message"] and "Counts::count" in finding["message"]
    assert "state_DLLIMPORT" in finding["fix"]
    assert not windows.output.exists()
    (project / "state.h").write_text(header.format("state_DLLIMPORT"))
    assert windows.run(artifact(windows.build(project), "executable")).output == "42\n"


def test_uncaught_errors_are_printed(windows):
    thrower = """
        #include <stdexcept>
        #include <stdlib.h>
        #include <string.h>
        static int fail(const char* when) {
          const char* asked = getenv("FAIL");
          try { throw std::logic_error("handled"); } catch (...) {}
          if (asked && !strcmp(asked, when)) throw std::runtime_error(when);
          return 0;
        }
    """
    main = """
        #include <thread>
        int linked();
        static int early = fail("before main");
        int main(int count, char**) {
          std::thread(fail, "on a thread").join();
          fail("in main");
          if (count > 1) abort();
          return linked();
        }
    """
    project = windows.project(
        {
            "pyproject.toml": target("app", "executable", ["app.cpp"], links=["part"])
            + target("part", "shared", ["part.cpp"]),
            "app.cpp": thrower + main,
            "part.cpp": thrower + 'static int early = fail("in a DLL"); int linked() { return 0; }',
        }
    )
    program = artifact(windows.build(project), "executable")
    quiet = windows.run(program)
    assert quiet.ok and not quiet.output
    aborted = windows.run(program, "abort")
    assert not aborted.ok and "exception" not in aborted.output
    for when in ("in main", "before main", "on a thread", "in a DLL"):
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("FAIL", when)
            done = windows.run(program)
        assert not done.ok and done.output.count(f": {when}\n") == 1


def test_a_debug_build_keeps_the_release_runtime(windows):
    files = {
        "pyproject.toml": target("app", "executable", ["app.cpp"], flags=["/MDd", "/D_DEBUG"]),
        "app.cpp": PRINT.format("#include <string>", '(int)std::string("abc").size()'),
    }
    program = artifact(windows.build(windows.project(files), "--debug"), "executable")
    assert program.with_suffix(".pdb").stat().st_size
    assert "vcruntime140.dll" in map(str.lower, read_image(program).needed)
    assert windows.run(program).output == "3\n"


def test_a_prefix_serves_programs_and_wheels(bench):
    prefix = vendor_prefix(bench)
    project = bench.project(
        {
            "pyproject.toml": PACKAGE.format("demo")
            + target("demo._C", "extension", ["module.c"], links=["core"])
            + target("core", "shared", ["core.c"], links=["vendor"])
            + target("app", "executable", ["app.c"], links=["core"]),
            "demo/__init__.py": "",
            "module.c": MODULE,
            "core.c": "#include <vendor.h>\nint answer(void) { return vendor() + 1; }",
            "app.c": PRINT.format("int answer(void);", "answer()"),
        }
    )
    report = bench.build(project, "--prefix", prefix)
    assert [each["kind"] for each in report["artifacts"]] == ["wheel", "executable"]
    shutil.rmtree(prefix)
    assert bench.run_moved(artifact(report, "executable")).output == "42\n"
    wheel = artifact(report, "wheel")
    assert python(wheel, code="from demo import _C; print(_C.ask())") == "42"
    members = " ".join(zipfile.ZipFile(wheel).namelist())
    assert "inner" in members and "c10" not in members and "omp" not in members


def test_two_wheels_keep_their_own_releases_of_a_library(bench):
    wheels = []
    for name, value in (("first", 1), ("second", 2)):
        prefix = vendor_prefix(bench, value)
        files = {
            "pyproject.toml": PACKAGE.format(name)
            + target(f"{name}._C", "extension", ["*.c"], links=["vendor"]),
            f"{name}/__init__.py": "",
            "module.c": MODULE,
            "answer.c": "#include <vendor.h>\nint answer(void) { return vendor(); }",
        }
        wheels += [artifact(bench.build(bench.project(files, name), "--prefix", prefix), "wheel")]
        shutil.rmtree(prefix)
    code = "import first._C, second._C; print(first._C.ask(), second._C.ask())"
    assert python(*wheels, code=code) == "1 2"


def test_a_dll_without_an_import_library_links(windows):
    dll = vendor_prefix(windows) / "bin/vendor.dll"
    files = {
        "pyproject.toml": target("app", "executable", ["app.c"], links=[dll.as_posix()]),
        "app.c": PRINT.format("int vendor(void);", "vendor()"),
    }
    program = artifact(windows.build(windows.project(files)), "executable")
    assert windows.run_moved(program).output == "41\n"


def test_a_library_tied_to_its_build_folder_is_set_free(linux):
    """It has no SONAME, and finds its own dependency by an absolute RUNPATH."""
    files = {
        "pyproject.toml": target("app", "executable", ["app.c"], links=["outer/libouter.so"]),
        "app.c": PRINT.format("int outer(void);", "outer()"),
        "outer/outer.c": "int deep(void); int outer(void) { return deep(); }",
        "deep/deep.c": "int deep(void) { return 9; }",
    }
    project = linux.project(files)
    deep = project / "deep"
    for name, more in (("deep", []), ("outer", ["-L", deep, "-ldeep", f"-Wl,-rpath,{deep}"])):
        command = ["gcc", "-shared", "-fPIC", f"{name}.c", "-o", f"lib{name}.so", *more]
        subprocess.run(command, cwd=project / name, check=True)
    before = (project / "outer/libouter.so").read_bytes()
    program = artifact(linux.build(project), "executable")
    assert (project / "outer/libouter.so").read_bytes() == before
    shutil.rmtree(project)
    assert linux.run_moved(program).output == "9\n"


def test_a_missing_library_leaves_no_folder(bench):
    prefix = vendor_prefix(bench)
    next(prefix.rglob(bench.platform.shared_library("inner"))).unlink()
    files = {
        "pyproject.toml": target("app", "executable", ["app.c"], links=["vendor"]),
        "app.c": PRINT.format("int vendor(void);", "vendor()"),
    }
    report = bench.build(bench.project(files), "--prefix", prefix, status=1)
    assert finding_ids(report, "error")[0] == "library-missing"
    assert not list(bench.output.glob("app*"))


def test_a_misspelt_link_is_named(bench):
    files = {
        "pyproject.toml": target("app", "executable", ["app.c"], links=["kernles"])
        + target("kernels", "static", ["app.c"]),
        "app.c": PRINT.format("", "1"),
    }
    (finding,) = bench.build(bench.project(files), status=1)["findings"]
    assert finding["id"] == "library-not-found" and "'kernels'?" in finding["message"]


def test_outputs_do_not_depend_on_the_folder_or_the_cache(bench):
    files = {
        "pyproject.toml": target("app", "executable", ["app.c"], links=["one", "two"])
        + target("one", "shared", ["one.c"])
        + target("two", "static", ["two.c"]),
        "app.c": PRINT.format("int one(void), two(void);", "one() + two()"),
        "one.c": "int one(void) { return 1; }",
        "two.c": "int two(void) { return 2; }",
    }
    contents = []
    for name in ("here", "else where"):
        own_cache = bench.folder / f"cache {name}"
        own_cache.mkdir()
        if cache.downloads_dir().is_dir():
            try:
                (own_cache / cache.downloads_dir().name).symlink_to(cache.downloads_dir())
            except OSError:
                pytest.skip("this user may not make links")
        bench.output = bench.folder / f"{name} dist"
        bench.build(bench.project(files, name), env={"TORCHWELD_CACHE": str(own_cache)})
        contents.append({e: (bench.output / e).read_bytes() for e in names_in(bench.output)})
        if bench.compiler == "msvc":
            # cl.exe writes an object's own path into it, and an archive keeps that.
            del contents[-1][next(each for each in contents[-1] if each.endswith("two.lib"))]
    assert contents[0] == contents[1]


def test_setup_py_libraries_are_linked(linux):
    script = """
        from setuptools import Extension, setup
        setup(
            name="demo", version="1",
            libraries=[("helper", {"sources": ["answer.c", "broken.c"]})],
            ext_modules=[Extension("_C", ["module.c"])],
        )
    """
    files = {
        "setup.py": script,
        "module.c": MODULE,
        "answer.c": "int answer(void) { return 42; }",
        "broken.c": "int absent(void); int never_used(void) { return absent(); }",
    }
    wheel = artifact(linux.build(linux.project(files), "--no-local-version"), "wheel")
    assert "-manylinux_2_17_x86_64" in wheel.name
    assert python(wheel, code="import _C; print(_C.ask())") == "42"


@pytest.mark.skipif(sys.version_info >= (3, 12), reason="numpy.distutils is gone")
def test_a_setup_py_finds_a_prefix_by_its_own_searches(linux):
    script = """
        import os, subprocess
        from setuptools import Extension, setup
        from numpy.distutils import system_info

        class answer_info(system_info.system_info):
            section = "answer"

        trial = ["gcc", "-x", "c", "-", "-lanswer", "-o", os.devnull]
        subprocess.run(trial, input=b"#include <answer.h>\\nint main() {}", check=True)
        search = answer_info()
        found = search.check_libs(search.get_lib_dirs()[0], ["answer"])
        setup(name="demo", version="1", ext_modules=[Extension("_C", ["module.c"], **found)])
    """
    # In the project's own header, this condition would send the module to gcc.
    header = "#ifdef __clang__\nint answer(void);\n#endif\n"
    files = {
        "setup.py": script,
        "module.c": "#include <answer.h>\n" + MODULE,
        "sdk/include/answer.h": header,
        "sdk/lib/answer.c": "int answer(void) { return 42; }",
    }
    project = linux.project(files)
    shared = ["gcc", "-shared", "-Wl,-soname,libanswer.so", "answer.c", "-o", "libanswer.so"]
    subprocess.run(shared, cwd=project / "sdk/lib", check=True)
    report = linux.build(project, "--prefix", project / "sdk")
    assert "compiler-fallback" not in finding_ids(report)
    assert python(artifact(report, "wheel"), code="import _C; print(_C.ask())") == "42"
    # Empty if setuptools has built the module itself.
    assert "module.c" in (project / "build/compile_commands.json").read_text()


def test_a_standalone_program_from_load_runs(linux):
    source = linux.project({"app.cpp": PRINT.format("", "42")}) / "app.cpp"
    code = (
        "import sys, torchweld; "
        "print(torchweld.load('app', sys.argv[1:], is_python_module=False, is_standalone=True))"
    )
    path = subprocess.check_output([sys.executable, "-c", code, source], text=True).strip()
    assert linux.run(Path(path)).output == "42\n"


@pytest.mark.slow
def test_conda_packages_are_fetched_and_bundled(bench):
    files = {
        "pyproject.toml": '[tool.torchweld]\nconda-packages = ["libpng"]\n'
        + target("app", "executable", ["app.c"], links=["png16"]),
        "app.c": PRINT.format("#include <png.h>", "(int)png_access_version_number() / 100"),
    }
    program = artifact(bench.build(bench.project(files)), "executable")
    assert any("png16" in each for each in os.listdir(program.parent))
    assert bench.run_moved(program).output == "106\n"
