"""Inputs that no compiler's list of headers shows, and outputs that are not objects."""

import ctypes
import os
import shutil
import subprocess
import sys
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import (
    REPOSITORY,
    build_wheel,
    pyproject,
    run_python,
    torchweld,
    wait_until,
    write_files,
)

pytestmark = pytest.mark.skipif(os.name == "nt", reason="uses Linux's tools and links")

SOURCE = 'extern "C" int value() { return VALUE; }\n'


def declared(root, files, **table):
    described = pyproject({"demo": {"sources": ["a.*"], **table}})
    return write_files(root, {"pyproject.toml": described, **files})


def value(project, *options):
    with zipfile.ZipFile(build_wheel(project, *options)) as wheel:
        (name,) = (each for each in wheel.namelist() if each.endswith(".so"))
        # A process never loads one path twice.
        path = wheel.extract(name, project.parent / f"unpacked-{time.time_ns()}")
    return ctypes.CDLL(path).value()


def optional(operand, before=""):
    branches = f"#if {operand}\n#define VALUE 2\n#else\n#define VALUE 1\n#endif\n"
    return f"{before}\n{branches}{SOURCE}"


ASSEMBLY = (
    '.include "n.inc"\n.text\n.globl value\nvalue: mov $N, %eax\nret\n'
    '.section .note.GNU-stack,"",@progbits\n'
)
# The files of the first build, the target's settings, and the files that turn its 1 into 2.
COMPILES = {
    "a name in a macro": (
        {"a.cpp": optional("__has_include(NAME)")},
        {"defines": ['NAME="new.h"']},
        {"new.h": ""},
    ),
    "a test behind a macro": (
        {"a.cpp": optional('HAS("new.h")', "#define HAS(x) __has_include(x)")},
        {},
        {"new.h": ""},
    ),
    "a folder that is searched last": (
        {"a.cpp": optional("__has_include(<new.h>)")},
        {"flags": ["-idirafter", "last"]},
        {"last/new.h": ""},
    ),
    "a computed include that is found earlier": (
        {
            "a.cpp": f"#define TEXT(x) #x\n#include TEXT(n.h)\n{SOURCE}",
            "second/n.h": "#define VALUE 1",
            "first/other": "",
        },
        {"include-dirs": ["first", "second"]},
        {"first/n.h": "#define VALUE 2"},
    ),
    "the assembler's include": (
        {"a.S": ASSEMBLY, "n.inc": ".set N, 1"},
        {},
        {"n.inc": ".set N, 2"},
    ),
    "a file of flags": (
        {"a.cpp": SOURCE, "flags": "-DVALUE=1"},
        {"flags": ["@flags"]},
        {"flags": "-DVALUE=2"},
    ),
}


@pytest.mark.parametrize("name", COMPILES)
def test_what_a_compiler_looked_at_is_watched(tmp_path, name):
    files, table, change = COMPILES[name]
    project = declared(tmp_path / "p", files, **table)
    assert value(project) == 1
    assert value(write_files(project, change)) == 2


@pytest.mark.parametrize("compiler", ["clang", "gcc"])
@pytest.mark.parametrize("spelt", ['"link/../n.h"', "<n.h>"])
def test_a_retargeted_link_is_followed(tmp_path, compiler, spelt):
    files = {f"{n}/{name}": f"#define VALUE {n}" for n in "12" for name in ("n.h", "i/n.h")}
    files["a.cpp"] = f"#include {spelt}\n{SOURCE}"
    project = declared(tmp_path / "p", files, flags=["-isystem", str(tmp_path / "p/link")])
    for number in (1, 2):
        (project / "link").unlink(missing_ok=True)
        (project / "link").symlink_to(f"{number}/i")
        assert value(project, "--compiler", compiler) == number


def test_the_compiler_depends_on_the_file_and_not_on_its_past(tmp_path):
    loop = "void f() {\n#pragma omp parallel for SCHEDULE\nfor (int i = 0; i < 9; i++); }"
    project = declared(tmp_path / "p", {"a.cpp": '#include "loop.h"'})
    said = []
    for schedule in ("schedule(dynamic)", "schedule(dynamic)", ""):
        write_files(project, {"loop.h": loop.replace("SCHEDULE", schedule)})
        said.append("compiler-fallback" in torchweld("build", cwd=project).stdout)
    assert said == [True, True, False]


@pytest.mark.parametrize(
    ("folder", "is_library"),
    [("../prefix/include", True), ("csrc/cutlass/include", True), ("csrc/include", False)],
)
def test_a_library_may_test_for_clang(tmp_path, folder, is_library):
    files = {"a.cpp": '#include "n.h"', f"{folder}/n.h": "#ifdef __clang__\nint n;\n#endif"}
    project = declared(tmp_path / "p", {}, flags=[] if ".." in folder else [f"-I{folder}"])
    (tmp_path / "prefix").mkdir()
    said = torchweld("build", "--prefix", tmp_path / "prefix", cwd=write_files(project, files))
    assert ("compiler-fallback" in said.stdout) != is_library


def library(folder, number, kind="rc"):
    write_files(folder, {"n.c": f"int number() {{ return {number}; }}"})
    subprocess.run(["gcc", "-fPIC", "-c", "n.c"], cwd=folder, check=True)
    if kind:
        (folder / "libn.a").unlink(missing_ok=True)
        subprocess.run(["ar", kind, "libn.a", "n.o"], cwd=folder, check=True)


USER = {"a.c": "int number(); int value() { return number(); }"}


@pytest.mark.parametrize("options", [[], ["--plain"]], ids=["lld", "ld"])
@pytest.mark.parametrize(
    "flag", ["-Wl,-Bstatic,-ln,-Bdynamic", "-Wl,--library=n", "@flags", "script"]
)
def test_what_the_linker_read_is_watched(tmp_path, flag, options):
    files = {**USER, "flags": "lib/libn.a", "script": "INPUT(lib/libn.a)"}
    project = declared(tmp_path / "p", files, **{"link-flags": ["-Llib", flag]})
    for number in (1, 2):
        library(project / "lib", number)
        assert value(project, *options) == number


def test_a_thin_archives_member_and_an_earlier_library_are_noticed(tmp_path):
    project = declared(
        tmp_path / "p", USER, **{"link-flags": ["-Lone", "-Ltwo", "-Wl,--library=n"]}
    )
    library(project / "two", 1, "rcT")
    assert value(project) == 1
    library(project / "two", 2, None)
    assert value(project) == 2
    library(project / "one", 3)
    assert value(project) == 3


@pytest.mark.parametrize("compiler", ["clang", "msvc"])
def test_a_library_that_a_pragma_names_is_watched(tmp_path, msvc, wine, compiler):
    windows = ("--platform", "windows")
    source = f'#pragma comment(lib, "N")\n__declspec(dllexport) int value();\n{USER["a.c"]}'
    project = declared(tmp_path / "p", {"a.c": source, "lib/x": ""}, **{"library-dirs": ["lib"]})
    described = pyproject({"N": {"kind": "static", "sources": ["n.c"]}})
    for number in (1, 2):
        files = {"pyproject.toml": described, "n.c": f"int number() {{ return {number}; }}"}
        shutil.copy(build_wheel(write_files(tmp_path / "n", files), *windows), project / "lib")
        wheel = build_wheel(project, *windows, "--compiler", compiler)
    code = "import ctypes, demo; print(ctypes.CDLL(demo.__file__).value())"
    assert run_python(wheel, code) == "2"


def scripted(root, script, files):
    setup = (
        f"import os\nfrom pathlib import Path\nfrom setuptools import Extension, setup\n{script}\n"
        "macros = [('VALUE', str(number))]\n"
        "setup(name='p', version='1', packages=[], ext_modules=[Extension('p', ['a.cpp'], define_macros=macros)])"
    )
    return write_files(root, {"setup.py": setup, "a.cpp": SOURCE, **files})


def retarget(project):
    (project / "link").unlink()
    (project / "link").symlink_to("2")


SCRIPTS = {
    "a size": ("number = os.path.getsize('n')", lambda p: write_files(p, {"n": "22"})),
    "a date": (
        "number = 1 + (Path('n').stat().st_mtime < 9)",
        lambda p: os.utime(p / "n", (1, 1)),
    ),
    "a mode": ("number = 1 + os.access('n', os.X_OK)", lambda p: (p / "n").chmod(0o755)),
    "a link": ("number = Path('link').resolve().name", retarget),
    "a fork": (
        "if not os.fork(): os._exit(int(open('n').read()))\nnumber = os.wait()[1] >> 8",
        lambda p: write_files(p, {"n": "2"}),
    ),
    "a module that was absent": (
        "try:\n    from local import number\nexcept ImportError:\n    number = 1",
        lambda p: write_files(p, {"local.py": "number = 2"}),
    ),
}


@pytest.mark.parametrize("name", SCRIPTS)
def test_setup_py_runs_again_for(tmp_path, name):
    script, change = SCRIPTS[name]
    project = scripted(tmp_path / "p", script, {"n": "1", "1/x": "", "2/x": ""})
    (project / "link").symlink_to("1")
    assert [value(project), value(project)] == [1, 1]
    change(project)
    assert value(project) == 2


def test_a_setup_py_that_counts_its_runs_is_never_reused(tmp_path):
    script = "number = int(open('n').read()) + 1\nPath('n').write_text(str(number))"
    project = scripted(tmp_path / "p", script, {"n": "0"})
    assert [value(project) for _ in range(3)] == [1, 2, 3]


def test_one_that_writes_the_same_file_each_time_is_reused(tmp_path):
    project = scripted(tmp_path / "p", "number = 1\nPath('version.py').write_text('1')", {})
    logs = [torchweld("build", cwd=project).stderr for _ in range(3)]
    assert "reading setup.py" not in logs[-1]
    (project / "version.py").unlink()
    torchweld("build", cwd=project)
    assert (project / "version.py").exists()


def test_a_file_that_is_edited_while_setup_py_runs_is_read_again(tmp_path):
    script = "number = open('n').read()\nopen('../started', 'w').close()\nfrom time import sleep\nsleep(1)"
    project = scripted(tmp_path / "p", script, {"n": "1", "../started": ""})
    before = (tmp_path / "started").stat().st_mtime_ns
    with ThreadPoolExecutor() as pool:
        first = pool.submit(value, project)
        assert wait_until(lambda: (tmp_path / "started").stat().st_mtime_ns != before)
        write_files(project, {"n": "2"})
        assert first.result() == 1
    assert value(project) == 2


def test_load_follows_its_variables_and_libraries_in_one_process(tmp_path, monkeypatch):
    import torchweld as package

    source = 'extern "C" int number(); extern "C" int value() { return number() + MORE; }'
    write_files(tmp_path, {"a.cpp": source})

    def loaded(number, more):
        library(tmp_path, number)
        monkeypatch.setenv("CXXFLAGS", f"-DMORE={more}")
        flags = [f"-L{tmp_path}", "-Wl,--library=n"]
        path = package.load("n", tmp_path / "a.cpp", extra_ldflags=flags, is_python_module=False)
        return ctypes.CDLL(path).value()

    assert [loaded(1, 10), loaded(2, 10), loaded(2, 20)] == [11, 12, 22]


def test_another_torchweld_reuses_nothing_and_a_copy_reuses_all(tmp_path, empty_cache):
    project = declared(tmp_path / "p", {"a.c": "int a;"})
    copy = shutil.copytree(REPOSITORY / "src", tmp_path / "src")

    def compiles():
        return (
            "compiling a.c" in torchweld("build", cwd=project, env={"PYTHONPATH": str(copy)}).stderr
        )

    torchweld("build", cwd=project)
    assert not compiles()
    with (copy / "torchweld/toolchain/gnu.py").open("a") as file:
        file.write("# changed\n")
    assert compiles()


def test_warnings_and_side_outputs_survive_a_cache_hit(tmp_path):
    flags = {
        "flags": ["--coverage", "-g", "-gsplit-dwarf"],
        "link-flags": ["--coverage", "-Wl,-Map=map"],
    }
    project = declared(
        tmp_path / "p", {"a.c": '#warning "look here"\nint value() { return 1; }'}, **flags
    )

    def outputs():
        found = [*project.rglob("*.gcno"), *project.rglob("*.dwo"), *project.glob("map")]
        return sorted(each.name for each in found)

    torchweld("build", cwd=project)
    assert outputs() == ["a.dwo", "a.gcno", "map"]
    shutil.rmtree(project / "build")
    (project / "map").unlink()
    log = torchweld("build", cwd=project).stderr
    assert ("compiling a.c" in log, "look here" in log) == (False, True)
    assert outputs() == ["a.dwo", "a.gcno", "map"]
    code = "import ctypes, sys; ctypes.CDLL(sys.argv[1]).value()"
    with zipfile.ZipFile(next(project.glob("dist/*.whl"))) as wheel:
        subprocess.run(
            [sys.executable, "-c", code, wheel.extract(wheel.namelist()[0], tmp_path)], check=True
        )
    assert next(project.rglob("*.gcno")).with_suffix(".gcda").exists()
