"""Each example fails when it is linked plainly, and runs when torchweld builds it."""

import subprocess
import sys

import pytest
from programs_support import TOOLCHAINS, Bench, artifact, target
from support import EXAMPLES, finding_ids, torchweld, torchweld_json

from torchweld.compile import objects
from torchweld.engine.result import ToolFailed

ADD = "import torch, add2; print(add2.add2(torch.ones(2), torch.ones(2)).tolist())"


@pytest.fixture(params=TOOLCHAINS)
def bench(request):
    return Bench(request, request.param)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    subprocess.run([sys.executable, EXAMPLES / "op-library/make_model.py"], cwd=folder, check=True)
    return folder / "model.pt"


def test_extension_that_needs_torch_python(bench):
    project = bench.example("missing-torch-python")
    wheel = artifact(bench.build(project), "wheel")
    assert "[2.0, 2.0]" in torchweld("run", "--with", wheel, "--", "python", "-c", ADD).stdout

    plain = bench.plain_linker(project)
    done = plain.link("add2.pyd" if bench.is_windows else "add2.so", "shared", ["add2.cpp"])
    if bench.is_windows:
        assert not done.ok
        assert "type_caster<class at::Tensor" in done.output or "THPVariable" in done.output
    else:
        imported = subprocess.run(
            [sys.executable, "-c", ADD], cwd=plain.folder, capture_output=True, text=True
        )
        assert "undefined symbol" in imported.stderr


@pytest.mark.slow
def test_the_same_extension_through_its_cmake_file(bench):
    wheel = artifact(bench.build(bench.example("missing-torch-python") / "CMakeLists.txt"), "wheel")
    assert "[2.0, 2.0]" in torchweld("run", "--with", wheel, "--", "python", "-c", ADD).stdout


@pytest.mark.slow
def test_bindings_in_a_shared_library_get_torch_python(bench):
    files = {
        "pyproject.toml": '[project]\nname = "add2"\nversion = "1"\n'
        + target("add2", "extension", ["module.cpp"], links=["bindings"])
        + target("bindings", "shared", ["bindings.cpp"]),
        "module.cpp": """#include <torch/extension.h>
            void bind_all(PyObject* module);
            PYBIND11_MODULE(add2, m) { bind_all(m.ptr()); }""",
        "bindings.cpp": """#include <torch/extension.h>
            void bind_all(PyObject* module) {
              py::reinterpret_borrow<py::module_>(module).def(
                  "add2", [](const at::Tensor& a, const at::Tensor& b) { return a + b; });
            }""",
    }
    wheel = artifact(bench.build(bench.project(files)), "wheel")
    assert "[2.0, 2.0]" in torchweld("run", "--with", wheel, "--", "python", "-c", ADD).stdout


def test_op_library(bench, model):
    project = bench.example("op-library")
    report = bench.build(project)
    scripted = artifact(report, "executable", "scripted")
    audit = torchweld_json("audit", scripted, "--model", model)
    assert finding_ids(audit, "error") == []
    assert bench.run_moved(scripted, model).output == "sum 12\n"
    direct = artifact(report, "executable", "direct")
    assert bench.run_moved(direct).output == "version 3, sum 12\n"

    plain = bench.plain_linker(project)
    assert plain.link(bench.platform.shared_library("myops"), "shared", ["myops.cpp"]).ok
    library = plain.folder / ("myops.lib" if bench.is_windows else "libmyops.so")
    if bench.is_windows:
        unexported = plain.link("direct.exe", "executable", ["direct.cpp"], library)
        assert not unexported.ok and "twice" in unexported.output
        with pytest.raises(ToolFailed, match="dllimport"):
            objects.make(plain.job_without_defines("myops.cpp", "_EXPORTS"), plain.ctx)
    name = bench.platform.executable("scripted")
    assert plain.link(name, "executable", ["scripted.cpp"], library).ok
    dropped = bench.run(plain.folder / name, model, libraries=plain.kit.torch.lib_dir)
    assert not dropped.ok
    assert dropped.output == "" if bench.is_windows else "Unknown builtin op" in dropped.output


def test_static_initialisation_order(bench):
    project = bench.example("static-init-order")
    report = bench.build(project)
    assert bench.run_moved(artifact(report, "executable")).output == "sum 6\n"

    plain = bench.plain_linker(project)
    name = bench.platform.executable("app")
    assert plain.link(name, "executable", ["main.cpp", "linear_unpack.cpp", "packed_params.cpp"]).ok
    early = bench.run(plain.folder / name, libraries=plain.kit.torch.lib_dir)
    assert not early.ok
    assert early.output == "" if bench.is_windows else "PackedParams" in early.output
