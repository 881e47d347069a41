"""Run-time builds in an ordinary shell, with torchweld itself running on Windows Python."""

import os
import textwrap

import pytest
from portable_python import PortablePython
from support import torchweld, write_files

from torchweld.base import files
from torchweld.kit import pypi
from torchweld.target.platform import Platform

pytestmark = [
    pytest.mark.usefixtures("msvc", "wine"),
    pytest.mark.skipif(os.name == "nt", reason="the Python is put together under Wine"),
]

COMPILED = """
    import torch, torch._inductor.config
    # Probing for vector instructions would compile several more files.
    torch._inductor.config.cpp.vec_isa_ok = False
    def f(x): return (x.sin() * 2 + 1).sum(1)
    x = torch.randn(300, 400)
    print("close:", torch.allclose(torch.compile(f)(x), f(x), atol=1e-2))
"""
MODULE = """
    #include <Python.h>
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "plain"};
    PyMODINIT_FUNC PyInit_plain(void) { return PyModule_Create(&definition); }
"""
LOADED = """
    from torch.utils.cpp_extension import load
    print("from", load("plain", ["plain.cpp"]).__file__)
"""


@pytest.fixture(scope="module")
def portable(tmp_path_factory, msvc, wine):
    return PortablePython(tmp_path_factory.mktemp("portable")).share_downloads()


def test_the_hook_serves_a_program_with_a_launcher_of_its_own(portable, tmp_path):
    script = textwrap.dedent(COMPILED + LOADED)
    write_files(tmp_path, {"main.py": script, "plain.cpp": MODULE})
    assert "warning" not in portable.torchweld("hook", "on")
    try:
        printed = portable.run("-s", "main.py", cwd=tmp_path)
    finally:
        portable.torchweld("hook", "off")
    assert "close: True" in printed
    assert f"from {portable.runner.path(portable.cache)}" in printed
    assert not list(portable.site.glob("torchweld*.pth"))


@pytest.mark.slow
def test_with_no_msvc_the_hook_says_how_to_get_one(portable):
    bare = {"TORCHWELD_MSVC_ROOT": ""}
    try:
        assert "warning[msvc-not-installed]" in portable.torchweld("hook", "on", **bare)
        code = "from torch._inductor.cpp_builder import get_cpp_compiler; get_cpp_compiler()"
        printed = portable.run("-c", code, status=1, **bare)
    finally:
        portable.torchweld("hook", "off")
    assert "--accept-msvc-license" in printed and "InvalidCxxCompiler" in printed


@pytest.mark.parametrize("program", [["-s", "shown.py"], ["-m", "shown"], ["-c", "import shown"]])
def test_run_reaches_a_python_that_ignores_pythonpath(portable, tmp_path, program):
    write_files(tmp_path, {"shown.py": "import sys; print('_torchweld_hook' in sys.modules, sys.argv[1:])"})  # fmt: skip
    command = ("run", "--", portable.executable, *program, "a b", "-c")
    printed = portable.torchweld(*command, cwd=tmp_path, PYTHONPATH=portable.runner.path(tmp_path))
    assert printed.strip() == "True ['a b', '-c']"


def test_a_setup_py_gets_its_folders_in_a_python_that_ignores_pythonpath(portable, tmp_path):
    script = """
        from setuptools import Extension, setup
        from beside import VERSION
        from elsewhere import NAME
        setup(name=NAME, version=VERSION, ext_modules=[Extension(NAME, ["plain.cpp"])])
    """
    sources = {"setup.py": script, "beside.py": "VERSION = '3'", "plain.cpp": MODULE}
    project = write_files(tmp_path / "project", sources)
    other = portable.runner.path(
        write_files(tmp_path / "other", {"elsewhere.py": "NAME = 'plain'"})
    )
    portable.torchweld("build", cwd=project, PYTHONPATH=other)
    assert next(project.glob("dist/*.whl")).name.startswith("plain-3")


@pytest.mark.slow
def test_run_gives_inductor_a_compiler(portable, tmp_path):
    write_files(tmp_path, {"main.py": COMPILED.replace("= False", "= None")})
    fresh = {"TORCHINDUCTOR_CACHE_DIR": portable.runner.path(tmp_path / "inductor")}
    assert "close: True" in portable.torchweld(
        "run", "--", "python", "main.py", cwd=tmp_path, **fresh
    )


@pytest.mark.slow
def test_run_from_linux_gives_inductor_a_compiler(tmp_path):
    write_files(tmp_path, {"main.py": COMPILED})
    options = ("--platform", "windows", "--torch", "2.13.0", "--timeout", "800")
    env = {"TORCHINDUCTOR_CACHE_DIR": "inductor"}
    done = torchweld("run", *options, "--", "python", "main.py", cwd=tmp_path, env=env)
    assert "close: True" in done.stdout


@pytest.mark.slow
@pytest.mark.parametrize("compiler", [{"TORCHWELD_MSVC_ROOT": ""}, {"CC": "cl"}], ids=["tcc", "cl"])
def test_triton_finds_a_compiler_and_pythons_headers(portable, tmp_path, compiler):
    if not (portable.site / "triton").exists():
        site = pypi.site(["triton-windows"], Platform.WINDOWS, "3.11")
        files.link(site / "triton", portable.site / "triton")
    code = f"from triton.runtime.build import compile_module_from_src as build; print('built', build({MODULE!r}, 'plain').__name__)"
    variables = {"TRITON_CACHE_DIR": portable.runner.path(tmp_path), **compiler}
    assert "built plain" in portable.torchweld("run", "--", "python", "-c", code, **variables)
