"""The differential test: what the stock tools build and what torchweld builds print the same."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
import zipfile

import pytest
import stock_programs
from support import finding_ids, torchweld, torchweld_json, write_files

from torchweld.kit import assemble
from torchweld.kit import msvc as msvcs
from torchweld.kit.model import KitRequest
from torchweld.kit.runner import runner_for
from torchweld.target.platform import Platform

on_linux = pytest.mark.skipif(os.name == "nt", reason="needs Linux")

COMMON = """
    #ifdef __cplusplus
    #define EXTERN_C extern "C"
    #else
    #define EXTERN_C
    #endif
    #ifdef _WIN32
    #define VALUE EXTERN_C __declspec(dllexport) int value(void)
    #else
    #define VALUE EXTERN_C int value(void)
    #endif
"""
VALUES = """
import ctypes, glob, json, os, sys, torch
paths = glob.glob(os.path.join(sys.argv[1], "*.so")) + glob.glob(os.path.join(sys.argv[1], "*.pyd"))
print(json.dumps({os.path.basename(p).partition(".")[0]: ctypes.CDLL(p).value() for p in paths}))
"""


class Builds:
    """One project, built both ways."""

    def __init__(self, folder, files, platform="linux", options=(), env=None):
        request = KitRequest(Platform(platform))
        self.kit, _ = assemble.assemble(request, *assemble.runtime(request))
        self.ours = write_files(folder / "ours", {"common.h": COMMON, **files})
        self.stock = shutil.copytree(self.ours, folder / "stock")
        self.report = torchweld_json(
            "build", "--platform", platform, *options, cwd=self.ours, env=env
        )
        self.python("setup.py", "-q", "bdist_wheel", cwd=self.stock, env=env)

    def python(self, *arguments, cwd, env=None):
        kit, runner = self.kit, runner_for(self.kit.platform)
        variables = {"PYTHONPATH": runner.path(kit.torch.site), **(env or {})}
        variables |= msvcs.environment(kit.msvc, runner) if kit.msvc else {}
        tools = kit.msvc.program_dirs if kit.msvc else [kit.python.executable.parent]
        command = [kit.python.executable, *arguments]
        done = runner.run(command, cwd=cwd, variables=variables, search_first=tools, timeout=900)
        assert done.ok, done.output
        return done.output

    def unpacked(self, project):
        with zipfile.ZipFile(next(project.glob("dist/*.whl"))) as wheel:
            wheel.extractall(project / "out")
        return project / "out"

    def values(self, project):
        folder = runner_for(self.kit.platform).path(self.unpacked(project))
        return json.loads(self.python("-c", VALUES, folder, cwd=project).splitlines()[-1])

    def agreed_values(self):
        values = self.values(self.ours)
        assert values == self.values(self.stock)
        return values


def test_small_programs_print_the_same(tmp_path, platform):
    is_windows = platform == "windows"
    programs = stock_programs.EVERYWHERE | getattr(stock_programs, platform.upper())
    files, extensions = {}, []
    for name, (sources, flags, _) in programs.items():
        sources = {"a.cpp": sources} if isinstance(sources, str) else sources
        sources = {**sources, "module.c": f"void* PyInit_{name}(void) {{ return 0; }}"}
        files |= {f"{name}/{each}": text for each, text in sources.items()}
        listed = [f"{name}/{each}" for each in sources if not each.endswith((".h", ".bin"))]
        spelt = ["/openmp" if is_windows and each == "-fopenmp" else each for each in flags]
        spelt += ["/FIcommon.h"] if is_windows else ["-include", "common.h"]
        linked = [] if is_windows else [each for each in flags if each == "-fopenmp"]
        extensions.append(
            f"Extension({name!r}, {listed}, ['.'], extra_compile_args={spelt}, extra_link_args={linked})"
        )
    files["setup.py"] = (
        "from setuptools import Extension, setup\n"
        f"setup(name='programs', version='1', packages=[], ext_modules=[{', '.join(extensions)}])"
    )
    builds = Builds(tmp_path, files, platform)
    assert builds.agreed_values().keys() == programs.keys()
    notes = [each["message"] for each in builds.report["findings"] if each["severity"] == "note"]
    slow = {each.replace("/", " ").replace("\\", " ").split()[0] for each in notes}
    assert slow == {name for name, program in programs.items() if not program.is_fast}
    assert finding_ids(builds.report, "warning") == []


def script(extension, before="", builder="BuildExtension"):
    return (
        "import os, subprocess\nfrom setuptools import Extension, setup\n"
        "from torch.utils.cpp_extension import BuildExtension, CppExtension\n"
        f"{before}\n"
        f"setup(name='p', version='1', ext_modules=[{extension}], cmdclass={{'build_ext': {builder}}})"
    )


def builder(method, body):
    lines = "".join(f"        {line}\n" for line in body.split("\n"))
    return f"class Builder(BuildExtension):\n    def {method}(self):\n{lines}"


# Each digit of its value tells of one thing that can reach a compiler.
WITNESS = """
    #include "common.h"
    #ifndef NUMBER
    #define NUMBER 0
    #endif
    #ifndef NDEBUG
    #define NDEBUG 0
    #endif
    #ifndef __OPTIMIZE__
    #define __OPTIMIZE__ 0
    #endif
    #ifndef Py_LIMITED_API
    #define Py_LIMITED_API 0
    #endif
    VALUE {
      return NUMBER * 100000 + NDEBUG * 10000 + __OPTIMIZE__ * 1000 + !!Py_LIMITED_API * 100
          + ((char)-1 > 0) * 10 + sizeof('c');
    }
"""
CPP, C = "CppExtension('p', ['a.cpp'])", "CppExtension('p', ['a.c'])"
NO_NINJA = "BuildExtension.with_options(use_ninja=False)"
SCRIPTS = {
    "a C file is C++ under ninja": (script(C), 11001),
    "and C without it": (script(C, builder=NO_NINJA), 11004),
    "flags from a variable": (script(CPP, "os.environ['CFLAGS'] = '-DNUMBER=2'"), 200001),
    "a variable that the compiler reads": (
        script("CppExtension('p', ['found.cpp'])", "os.environ['CPATH'] = os.path.abspath('more')"),
        311001,
    ),
    "edits of the compiler": (
        script(
            CPP,
            builder(
                "build_extensions",
                "kept = [e for e in self.compiler.compiler_so if e != '-DNDEBUG' and e[:2] != '-O']\n"
                "self.compiler.compiler_so = [*kept, '-funsigned-char']\n"
                "super().build_extensions()",
            ),
            "Builder",
        ),
        11,
    ),
    "a wrapper as the compiler": (
        script(CPP, "os.chmod('wrapper', 0o755); os.environ['CXX'] = os.path.abspath('wrapper')"),
        411001,
    ),
    "the limited API": (script("CppExtension('p', ['a.cpp'], py_limited_api=True)"), 11101),
    "a failed optional extension": (
        script(f"{CPP}, Extension('q', ['bad.c'], optional=True)", builder=NO_NINJA),
        11001,
    ),
    "a stripped binary": (
        script(
            CPP,
            builder(
                "run", "super().run()\nsubprocess.check_call(['strip', self.get_ext_fullpath('p')])"
            ),
            "Builder",
        ),
        11001,
    ),
    "objects that the script works on": (
        script(
            CPP,
            builder(
                "build_extensions",
                "link = self.compiler.link_shared_object\n"
                "def renaming(objects, *rest, **options):\n"
                "    subprocess.check_call(['objcopy', '--strip-debug', objects[0]])\n"
                "    link(objects, *rest, **options)\n"
                "self.compiler.link_shared_object = renaming\n"
                "super().build_extensions()",
            ),
            "Builder",
        ),
        11001,
    ),
}
FILES = {
    "a.cpp": WITNESS,
    "a.c": WITNESS,
    "bad.c": "#error unfinished",
    "found.cpp": '#include <number.h>\n#include "a.cpp"',
    "more/number.h": "#define NUMBER 3",
    "wrapper": '#!/bin/sh\nexec g++ -DNUMBER=4 "$@"\n',
}


@on_linux
@pytest.mark.parametrize("name", SCRIPTS)
def test_a_setup_py_means_the_same(tmp_path, name):
    text, expected = SCRIPTS[name]
    assert Builds(tmp_path, {**FILES, "setup.py": text}).agreed_values() == {"p": expected}


@on_linux
def test_a_plain_build_takes_no_shortcut(tmp_path):
    builds = Builds(tmp_path, {**FILES, "setup.py": script(CPP)}, options=["--plain"])
    assert builds.agreed_values() == {"p": 11001}
    commands = torchweld("build", "--plain", "-v", cwd=builds.ours).stderr
    assert "reading setup.py" in commands
    assert "g++ -fPIC -O3" in commands
    assert not any(word in commands for word in ("zig", "lld", "precompiling"))


@on_linux
def test_a_script_that_hashes_and_edits_its_binary_gets_the_real_one(tmp_path):
    body = (
        "import hashlib\nsuper().run()\npath = self.get_ext_fullpath('p')\n"
        "with open(path, 'ab') as file: file.write(b'trailer')\n"
        "digest = hashlib.sha256(open(path, 'rb').read()).hexdigest()\n"
        "with open(os.path.join(self.build_lib, 'digest'), 'w') as file: file.write(digest)"
    )
    builds = Builds(tmp_path, {**FILES, "setup.py": script(CPP, builder("run", body), "Builder")})
    assert builds.agreed_values() == {"p": 11001}
    write_files(builds.ours, {"a.cpp": f"#define NUMBER 5\n{WITNESS}"})
    torchweld("build", cwd=builds.ours)
    assert builds.values(builds.ours) == {"p": 511001}
    binary = next(builds.ours.glob("out/*.so")).read_bytes()
    assert binary.endswith(b"trailer")
    assert (builds.ours / "out/digest").read_text() == hashlib.sha256(binary).hexdigest()


@on_linux
def test_the_users_variables_add_to_a_scripts_flags(tmp_path):
    project = write_files(tmp_path, {"common.h": COMMON, **FILES, "setup.py": script(CPP)})
    torchweld("build", cwd=project, env={"CXXFLAGS": "-DNUMBER=6", "CXX": "g++ -funsigned-char"})
    with zipfile.ZipFile(next(project.glob("dist/*.whl"))) as wheel:
        wheel.extractall(project / "out")
    printed = subprocess.check_output([sys.executable, "-c", VALUES, project / "out"])
    assert json.loads(printed) == {"p": 611011}
