"""conda-forge's torch, which keeps its headers and most libraries apart from the package."""

import os
import re
import shutil
from pathlib import Path

import pytest
from support import finding_ids, torchweld, torchweld_json, write_files

from torchweld.base import files
from torchweld.kit import assemble, conda
from torchweld.kit import torch as torches
from torchweld.kit.model import KitRequest
from torchweld.target.platform import Platform

pytestmark = pytest.mark.skipif(os.name == "nt", reason="the prefixes are made on Linux")

HEADER = "include/torch/csrc/api/include/torch/version.h"
SOURCE = """
    #include <torch/extension.h>
    #include <ATen/Parallel.h>
    #include <cpuinfo.h>
    at::Tensor counted(at::Tensor x) {
      auto* data = x.data_ptr<float>();
      at::parallel_for(0, x.numel(), 1, [&](int64_t a, int64_t b) { for (; a < b; ++a) data[a] = at::get_thread_num(); });
      return x;
    }
    PYBIND11_MODULE(counting, m) { m.def("counted", &counted); }
"""
PROJECTS = {
    "pyproject": {
        "pyproject.toml": '[project]\nname = "counting"\nversion = "1"\n[tool.torchweld.targets.counting]\nsources = ["a.cpp"]\n'
    },
    "setup.py": {
        "setup.py": """
            from setuptools import setup
            from torch.utils.cpp_extension import BuildExtension, CppExtension
            setup(name="counting", version="1", cmdclass={"build_ext": BuildExtension},
                  ext_modules=[CppExtension("counting", ["a.cpp"], extra_compile_args=["-fopenmp"])])
        """
    },
    "cmake": {
        "CMakeLists.txt": """
            cmake_minimum_required(VERSION 3.20)
            project(counting CXX)
            find_package(Torch REQUIRED)
            find_package(OpenMP REQUIRED)
            find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
            Python_add_library(counting MODULE WITH_SOABI a.cpp)
            target_link_libraries(counting PRIVATE ${TORCH_LIBRARIES} OpenMP::OpenMP_CXX)
        """
    },
}
COUNT = "import torch, counting; torch.set_num_threads(2); print(counting.counted(torch.zeros(2)).tolist())"


def built_and_run(kind, folder, *options):
    project = write_files(folder / "project", {"a.cpp": SOURCE, **PROJECTS[kind]})
    report = torchweld_json("build", project, "-o", project / "dist", *options)
    assert finding_ids(report, "warning") == []
    wheel = report["artifacts"][0]["path"]
    return torchweld("run", "--with", wheel, *options, "--", "python", "-c", COUNT).stdout.strip()


@pytest.mark.parametrize("headers", ["absent", "linked", "own"])
def test_the_prefix_is_used_unless_the_package_has_headers_of_its_own(tmp_path, headers):
    package = "lib/python3.11/site-packages/torch"
    names = [
        HEADER,
        "lib/libtorch_cpu.so",
        f"{package}/__init__.py",
        f"{package}/lib/libtorch_cpu.so",
    ]
    write_files(tmp_path, dict.fromkeys(names, "") | {f"{package}/version.py": "__version__ = '2.9.1'"})  # fmt: skip
    if headers == "linked":
        (tmp_path / package / "include").symlink_to(tmp_path / "include")
    elif headers == "own":
        write_files(tmp_path / package, {HEADER: ""})
    torch = torches.describe(tmp_path / package)
    assert torch.include_dir == tmp_path / (package if headers == "own" else "") / "include"


@pytest.mark.slow
@pytest.mark.parametrize("kind", PROJECTS)
def test_the_real_linux_package(tmp_path, kind):
    prefix = conda.prefix(["python=3.11", "pytorch-cpu=2.13"], Platform.LINUX)
    assert built_and_run(kind, tmp_path, "--python", prefix) == "[0.0, 1.0]"


@pytest.fixture(scope="module")
def windows_prefix(tmp_path_factory, msvc, wine):
    """PyPI's Windows torch, moved about as conda-forge's recipe moves its own."""
    torch, python = assemble.runtime(KitRequest(Platform.WINDOWS, "2.13.0", "3.11"))
    prefix = tmp_path_factory.mktemp("conda") / "env"
    shutil.copytree(python.executable.parent, prefix, symlinks=True)
    site, library = prefix / "Lib/site-packages", prefix / "Library"
    for entry in torch.site.iterdir():
        if entry.name != "torch" and not (site / entry.name).exists():
            files.link(entry, site / entry.name)
    package = Path(shutil.copytree(torch.root, site / "torch"))
    moves = {"lib/*.dll": "bin", "lib/*.lib": "lib", "share/*": "share"}
    moves |= {f"include/{name}": "include" for name in ("ATen", "caffe2", "torch", "c10", "pybind11", "fmt")}  # fmt: skip
    for pattern, folder in moves.items():
        for path in list(package.glob(pattern)):
            if path.name != "torch_python.lib":
                path.replace(library / folder / path.name)
    # conda's are patched to look there.
    for targets in library.glob("share/cmake/Caffe2/*Targets-*.cmake"):
        targets.write_text(re.sub(r"/lib/(\w+\.dll)", r"/bin/\1", targets.read_text()))
    script = package / "utils/cpp_extension.py"
    pair = "            lib_include,\n"
    more = "os.path.join(sys.prefix, 'Library', 'include'), os.path.join(sys.prefix, 'Library', 'include', 'torch', 'csrc', 'api', 'include'),\n"
    script.write_text(script.read_text().replace(pair, pair + more))
    return prefix


def test_an_op_builds_and_loads_in_the_windows_layout(windows_prefix):
    report = torchweld_json(
        "doctor", "--build", "--platform", "windows", "--python", windows_prefix
    )
    assert finding_ids(report) == []
    assert report["kit"][-1]["state"] == "passed"


@pytest.mark.slow
@pytest.mark.parametrize("kind", PROJECTS)
def test_each_kind_of_project_in_the_windows_layout(windows_prefix, tmp_path, kind):
    options = ("--platform", "windows", "--python", windows_prefix)
    assert built_and_run(kind, tmp_path, *options) == "[0.0, 1.0]"
