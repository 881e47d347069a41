"""Extensions and programs for the oldest releases of torch, in environments that are fetched."""

import os

import pytest
from programs_support import artifact, target
from support import finding_ids, torchweld, torchweld_json, write_files

pytestmark = [pytest.mark.slow, pytest.mark.skipif(os.name == "nt", reason="also builds for Linux")]

SETUP = """
    from setuptools import setup
    from torch.utils.cpp_extension import BuildExtension, CppExtension

    setup(name="old", version="1", ext_modules=[CppExtension("old", ["old.cpp"])],
          cmdclass={"build_ext": BuildExtension})
"""
EXTENSION = """
    #include <torch/extension.h>
    torch::Tensor twice(const torch::Tensor& x) {
      TORCH_CHECK(x.dim() == 1, "one dimension");
      return x * 2;
    }
    TORCH_LIBRARY(old, m) { m.def("twice", &twice); }
    PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("twice", &twice); }
"""
CHECK = """
    import torch, old
    print(old.twice(torch.ops.old.twice(torch.ones(2))).numpy().tolist())
    try:
        old.twice(torch.ones(2, 2))
    except RuntimeError as error:
        print(error)
"""
PROGRAM = """
    #include <torch/script.h>
    #include <iostream>
    int main() {
      torch::jit::Module model("model");
      model.define("def forward(self, x):\\n  return x.sum()\\n");
      std::cout << "sum " << model.forward({torch::ones(3)}).toTensor().item<float>();
    }
"""


@pytest.fixture(params=["1.13.1", "2.0.1", "2.3.1"])
def release(request):
    return request.param


@pytest.fixture(params=["linux", "windows"])
def kit(request, release):
    for needed in ("msvc", "wine") if request.param == "windows" else ():
        request.getfixturevalue(needed)
    return f"--platform={request.param}", f"--torch={release}", "--python=3.10"


def test_a_setup_py_extension(tmp_path, kit):
    write_files(tmp_path, {"setup.py": SETUP, "old.cpp": EXTENSION, "check.py": CHECK})
    report = torchweld_json("build", *kit, cwd=tmp_path)
    assert finding_ids(report, "warning") == []
    wheel = artifact(report, "wheel")
    done = torchweld("run", *kit, "--with", wheel, "--", "python", "check.py", cwd=tmp_path)
    assert done.stdout.splitlines() == ["[4.0, 4.0]", "one dimension"]


def test_a_program(tmp_path, kit):
    described = target("app", "executable", ["main.cpp"])
    write_files(tmp_path, {"pyproject.toml": described, "main.cpp": PROGRAM})
    program = artifact(torchweld_json("build", *kit, cwd=tmp_path), "executable")
    assert torchweld("run", "--timeout=300", tmp_path / program).stdout == "sum 3"
