"""The projects that are timed, and the hand-tuned CMake build of each."""

import shutil
import uuid
from pathlib import Path

import corpus

from torchweld.compile import plan
from torchweld.kit.model import KitRequest
from torchweld.project.description import describe
from torchweld.workflow import projects

NAMES = ("generated-1", "generated-10", "generated-100", "nn-3", *corpus.PROJECTS)

_SETUP = """
from glob import glob
from setuptools import setup
from torch.utils.cpp_extension import BuildExtension, CppExtension

flags = {"cxx": ["-O3", "-fopenmp"], "nvcc": ["-O3"]}
extension = CppExtension("generated", sorted(glob("*.cpp")), extra_compile_args=flags)
setup(name="generated", version="1", ext_modules=[extension], cmdclass={"build_ext": BuildExtension})
"""

_OP = """
#include <ATen/Parallel.h>
#include <torch/extension.h>

torch::Tensor op_N(const torch::Tensor& input, double scale) {
  TORCH_CHECK(input.dim() == 1, "op_N needs a vector, not ", input.sizes());
  auto source = input.contiguous(), result = torch::empty_like(source);
  AT_DISPATCH_FLOATING_TYPES(source.scalar_type(), "op_N", [&] {
    const scalar_t* x = source.const_data_ptr<scalar_t>();
    scalar_t* y = result.data_ptr<scalar_t>();
    const scalar_t factor = scale;
    at::parallel_for(0, source.numel(), 2048, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) y[i] = (x[i] * factor + 1_N) / (x[i] * x[i] + 1);
    });
  });
  return result;
}

TORCH_LIBRARY_FRAGMENT(generated, m) { m.def("op_N", &op_N); }
"""
_LAYER = """
torch::Tensor layer_N(const torch::Tensor& input) {
  torch::nn::Sequential net(torch::nn::Linear(4, 1_N), torch::nn::ReLU());
  return net->forward(input);
}
"""
_MODULE = 'PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("op", &op_0); }\n'


def create(name, folder):
    """A fresh copy of the project, whose sources no cache has seen."""
    if name in corpus.PROJECTS:
        shutil.copytree(corpus.source_of(name, corpus.PROJECTS[name]), folder)
    else:
        folder.mkdir()
        (folder / "setup.py").write_text(_SETUP)
        for number in range(int(name.partition("-")[2])):
            text = _OP + _LAYER * name.startswith("nn")
            text = text.replace("1_N", f"1{number}").replace("_N", f"_{number}")
            (folder / f"op_{number}.cpp").write_text(text + _MODULE * (number == 0))
    for source in sources(folder):
        edit(source)
    return folder


def sources(folder):
    found = (path for path in folder.rglob("*") if path.suffix in (".cpp", ".cu"))
    return sorted(path for path in found if "build" not in path.relative_to(folder).parts)


def edit(source):
    """Change the object as well as the text, so that linking and packaging are timed too."""
    with source.open("a") as file:
        file.write(f"\nint edited_{uuid.uuid4().hex} = 1;\n")


def write_cmake(folder):
    """One precompiled torch/extension.h for all files, and no debug information."""
    project, kit, _ = projects.read(describe(folder), KitRequest())

    def listed(items):
        return " ".join(f"[[{item}]]" for item in items)

    first = plan.compile_jobs(project.targets[0], project.root, kit)[0][0]
    shared = [
        f"{name}={value}"
        for name, value in first.defines
        if value is not None and name not in ("TORCH_EXTENSION_NAME", "NDEBUG")
    ]
    flags = [*first.flags, *["-fopenmp"] * first.openmp]
    libraries = [
        kit.torch.lib_dir / f"lib{name}.so" for name in ("c10", "torch_cpu", "torch_python")
    ]
    (folder / "empty.cpp").touch()
    lines = [
        "cmake_minimum_required(VERSION 3.20)",
        "project(tuned CXX)",
        "set(CMAKE_POSITION_INDEPENDENT_CODE ON)",
        f"add_compile_options(-O3 -std=c++{kit.torch.cxx_standard} {listed(flags)})",
        f"add_compile_definitions(NDEBUG {listed(shared)})",
        f"include_directories({listed(first.include_dirs)})",
        f"include_directories(SYSTEM {listed([*kit.torch.include_dirs, kit.python.include_dir])})",
        "add_library(header OBJECT empty.cpp)",
        "target_precompile_headers(header PRIVATE <torch/extension.h>)",
    ]
    for target in project.targets:
        name = target.name.rpartition(".")[2]
        lines += [
            f"add_library({name} MODULE {listed(target.sources)})",
            f'set_target_properties({name} PROPERTIES DEFINE_SYMBOL "")',
            f"target_compile_definitions({name} PRIVATE TORCH_EXTENSION_NAME={name})",
            f"target_precompile_headers({name} REUSE_FROM header)",
            f"target_link_libraries({name} PRIVATE {listed(libraries)})",
        ]
    Path(folder, "CMakeLists.txt").write_text("\n".join(lines))
    return kit
