"""`torchweld hook`, in environments that have torch but neither torchweld nor its libraries."""

import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

import pytest
import torch
from support import REPOSITORY, finding_ids, torchweld, torchweld_json, write_files

from torchweld.base import files
from torchweld.kit import pypi
from torchweld.kit import python as pythons
from torchweld.target.platform import Platform

pytestmark = pytest.mark.skipif(os.name == "nt", reason="test_windows_pythons.py has these")

TORCHS_NEEDS = ("torch", "torchgen", "functorch", "typing_extensions.py", "numpy", "numpy.libs", "setuptools", "_distutils_hack")  # fmt: skip
MODULE = """
    #include <Python.h>
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "plain"};
    PyMODINIT_FUNC PyInit_plain(void) { return PyModule_Create(&definition); }
"""
# As gsplat does: it tries the arguments of an older torch first.
PRIVATE_CALL = """
import sys
from torch.utils.cpp_extension import _jit_compile
options = dict(with_cuda=None, is_python_module=True, is_standalone=False)
try:
    _jit_compile("plain", [sys.argv[1]], None, None, None, None, sys.argv[2], False, **options)
except TypeError as error:
    assert "_jit_compile() missing" in str(error), error
    module = _jit_compile("plain", [sys.argv[1]], None, None, None, None, None, sys.argv[2], False, with_sycl=None, **options)
print(module.__file__)
"""


class Environment:
    def __init__(self, root):
        venv.create(root, symlinks=True)
        self.root, self.python = root, root / "bin/python"
        self.site = next(root.glob("lib/*/site-packages"))
        for entry in (Path(torch.__file__).parent.with_name(name) for name in TORCHS_NEEDS):
            files.link(entry, self.site / entry.name)

    def run(self, *arguments):
        env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        done = subprocess.run([self.python, *arguments], env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done

    def hook(self, state, **options):
        return torchweld_json("hook", state, "--python", self.root, **options)


@pytest.fixture
def environment(tmp_path):
    return Environment(tmp_path / 'Zoë\'s "env"')


def test_on_reaches_every_process_and_off_removes_it_whole(environment, tmp_path):
    before = sorted(os.listdir(environment.site))
    assert environment.hook("on")["files"] == environment.hook("on")["files"]
    source = write_files(tmp_path, {"plain.cpp": MODULE}) / "plain.cpp"
    loaded = environment.run("-c", PRIVATE_CALL, source, tmp_path / "built").stdout
    assert loaded.startswith(os.environ["TORCHWELD_CACHE"])
    assert os.listdir(tmp_path / "built") == ["plain.so"]
    assert environment.hook("off")["files"] and not environment.hook("off")["files"]
    assert sorted(set(os.listdir(environment.site)) - {"__pycache__"}) == before


def test_run_reaches_the_private_function_too(tmp_path):
    source = write_files(tmp_path, {"plain.cpp": MODULE}) / "plain.cpp"
    done = torchweld("run", "--", "python", "-c", PRIVATE_CALL, source, tmp_path)
    assert done.stdout.startswith(os.environ["TORCHWELD_CACHE"])


def test_python_starts_with_next_to_nothing_more(environment):
    listing = "import sys; print(*sys.modules)"
    before = set(environment.run("-c", listing).stdout.split())
    environment.hook("on")
    added = set(environment.run("-c", listing).stdout.split()) - before
    assert added == {"_torchweld_hook"}


@pytest.mark.parametrize("damage", ["removed", "hook", "package"])
def test_a_broken_torchweld_leaves_python_and_torch_working(environment, tmp_path, damage):
    package = shutil.copytree(REPOSITORY / "src/torchweld", tmp_path / "copy/torchweld")
    environment.hook("on", env={"PYTHONPATH": str(package.parent)})
    if damage == "removed":
        shutil.rmtree(package)
    else:
        name = "jit/hook/_torchweld_hook.py" if damage == "hook" else "jit/__init__.py"
        (package / name).write_text("def cut short(")
    assert environment.run("-c", "pass").stderr == ""
    code = "from torch.utils.cpp_extension import load; print(hasattr(load, '__wrapped__'))"
    assert environment.run("-c", code).stdout == "False\n"


def test_a_python_that_reads_no_pth_files_is_refused(tmp_path):
    executable = Path(shutil.copy(os.path.realpath(sys.executable), tmp_path / "python"))
    library = Path(os.__file__).parent
    (tmp_path / "python._pth").write_text(f"{library}\n{library / 'lib-dynload'}\n")
    report = torchweld_json("hook", "on", "--python", executable, status=1)
    assert finding_ids(report) == ["hook-not-read"]
    assert not list(tmp_path.rglob("*.pth"))


@pytest.mark.slow
def test_triton_builds_with_no_compiler_on_the_path(tmp_path):
    site = pypi.site(["triton"], Platform.LINUX, pythons.active().version)
    code = f"from triton.runtime.build import compile_module_from_src as build; print(build({MODULE!r}, 'plain').__name__)"
    env = {"PATH": str(tmp_path), "TRITON_CACHE_DIR": str(tmp_path)}
    env["PYTHONPATH"] = os.pathsep.join([str(site), str(REPOSITORY / "src")])
    assert torchweld("run", "--", "python", "-c", code, env=env).stdout == "plain\n"
