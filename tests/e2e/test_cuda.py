"""CUDA builds with a real nvcc, installed or fetched. No test here needs a GPU."""

import json
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from cuda_support import CPU_TORCH, CUDA_REQUEST, CUDA_TORCH, ONE_GPU, on_linux
from support import (
    EXAMPLES,
    finding_ids,
    pyproject,
    torchweld,
    torchweld_json,
    write_files,
)

from torchweld.kit import assemble
from torchweld.kit.model import KitRequest
from torchweld.kit.runner import runner_for
from torchweld.project.description import describe
from torchweld.target.platform import Platform
from torchweld.workflow.build import compile_project
from torchweld.workflow.options import BuildOptions

RUNTIME_ONLY = {
    "pyproject.toml": """
        [project]
        name = "kernels"
        version = "1"
        [tool.torchweld.targets.kernels]
        sources = ["csrc/*"]
        include-dirs = ["my headers, all"]
        defines = ['GREETING="one, two $HOME `x` 100%"']
        cuda-flags = ["-Xcompiler", "-Wall,-O2", "-gencode", "arch=compute_35,code=sm_35"]
    """,
    "my headers, all/factor.h": "#define FACTOR 2\n",
    "csrc/twice it.cu": """
        #include <cstdio>
        #ifdef __CUDA_ARCH__
        #include "factor.h"
        #else
        #define FACTOR 0
        #endif
        namespace { __global__ void twice(float* x) { x[threadIdx.x] *= FACTOR; } }
        extern "C" const char* greeting() { return GREETING; }
        extern "C" int runtime_version() { int v = 0; cudaRuntimeGetVersion(&v); return v; }
        extern "C" void launch(float* x) { twice<<<1, 1>>>(x); }
    """,
    "csrc/module.c": """
        #include <Python.h>
        const char* greeting(void);
        int runtime_version(void);
        static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "kernels"};
        PyMODINIT_FUNC PyInit_kernels(void) {
          PyObject* module = PyModule_Create(&definition);
          PyModule_AddStringConstant(module, "greeting", greeting());
          PyModule_AddIntConstant(module, "version", runtime_version());
          return module;
        }
    """,
}


def build(project, *options, **settings):
    return torchweld_json("build", project, "-o", project / "dist", *options, **settings)


def unpacked(report):
    wheel = Path(report["artifacts"][0]["path"])
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(wheel.with_suffix(""))
    return wheel.with_suffix("")


def run_python(folder, *arguments, **request):
    torch, python = assemble.runtime(KitRequest(**request))
    runner = runner_for(torch.platform)
    variables = {"PYTHONPATH": runner.path_list([folder, torch.site])}
    done = runner.run([python.executable, *arguments], variables=variables, timeout=300)
    assert done.ok, done.output
    return done.output


def test_a_kernel_that_needs_only_the_runtime_builds_and_imports(tmp_path, platform):
    project = write_files(tmp_path / "Zoë 张", RUNTIME_ONLY)
    options = ("--platform", platform, *ONE_GPU)
    report = build(project, *options)
    assert finding_ids(report, "warning") == []
    folder = unpacked(report)
    script = "import kernels; print(kernels.greeting)"
    printed = run_python(folder, "-c", script, platform=Platform(platform))
    assert printed.strip() == "one, two $HOME `x` 100%"
    before = next(folder.glob("kernels.*")).read_bytes()
    assert b"sm_86" in before and b"sm_35" not in before

    assert "compiling" not in torchweld("build", project, "-o", project / "dist", *options).stderr
    # Only the GPU's pass reads this header.
    write_files(project, {"my headers, all/factor.h": "#define FACTOR undeclared\n"})
    assert finding_ids(build(project, *options, status=1), "error") == ["source-error"]


@on_linux
def test_device_code_is_linked_across_files(tmp_path):
    files = {
        "pyproject.toml": """
            [project]
            name = "kernels"
            version = "1"
            [tool.torchweld.targets.kernels]
            sources = ["*.cu", "module.c"]
            cuda-flags = ["-rdc=true"]
        """,
        "module.c": RUNTIME_ONLY["csrc/module.c"],
        "a.cu": """
            __device__ float twice(float x) { return 2 * x; }
            extern "C" const char* greeting() { return "linked"; }
        """,
        "b.cu": """
            extern __device__ float twice(float);
            __global__ void kernel(float* x) { *x = twice(*x); }
            extern "C" int runtime_version() { return CUDART_VERSION; }
        """,
    }
    folder = unpacked(build(write_files(tmp_path, files), *ONE_GPU))
    assert run_python(folder, "-c", "import kernels; print(kernels.greeting)").strip() == "linked"


def test_torchs_cuda_api_with_a_cpu_torch_is_a_clear_error(tmp_path):
    project = shutil.copytree(EXAMPLES / "cuda", tmp_path / "cuda")
    settings = project / "pyproject.toml"
    settings.write_text(settings.read_text().replace('cuda = "optional"', ""))
    assert finding_ids(build(project, *CPU_TORCH, status=1)) == ["cpu-only-torch"]


def test_a_use_of_torchs_cuda_api_inside_a_header_is_the_same_error(tmp_path):
    files = {
        "pyproject.toml": RUNTIME_ONLY["pyproject.toml"],
        "my headers, all/util.cuh": "#include <ATen/cuda/CUDAContext.h>",
        "csrc/k.cu": '#include "util.cuh"',
    }
    report = build(write_files(tmp_path, files), *CPU_TORCH, *ONE_GPU, status=1)
    assert finding_ids(report, "error") == ["cpu-only-torch"]


def test_the_example_builds_without_its_kernel_for_a_cpu_torch(tmp_path):
    report = build(shutil.copytree(EXAMPLES / "cuda", tmp_path / "cuda"), *CPU_TORCH)
    assert finding_ids(report) == ["cpu-only-torch"]
    script = "import cuda_demo; print(cuda_demo.with_cuda)"
    assert run_python(unpacked(report), "-c", script, torch=CPU_TORCH[1]).strip() == "False"


SETUP_PY = """
    from setuptools import setup
    from torch.utils.cpp_extension import BuildExtension, CUDAExtension

    flags = {"cxx": ["-O3"], "nvcc": ["-O3", "--use_fast_math", "--threads", "4"]}
    sources = ["csrc/module.cpp", "csrc/saxpy.cu"]
    macros = [("WITH_CUDA", None)]
    setup(
        name="cuda-demo",
        packages=["cuda_demo"],
        package_dir={"": "src"},
        ext_modules=[
            CUDAExtension("cuda_demo._C", sources, define_macros=macros, extra_compile_args=flags)
        ],
        cmdclass={"build_ext": BuildExtension},
    )
"""


@on_linux
@pytest.mark.parametrize(
    "kind", [pytest.param("pyproject.toml", marks=pytest.mark.slow), "setup.py"]
)
def test_the_example_builds_for_a_cuda_torch_and_passes_its_tests(tmp_path, kind):
    project = shutil.copytree(EXAMPLES / "cuda", tmp_path / "cuda")
    if kind == "setup.py":
        (project / "pyproject.toml").unlink()
        write_files(project, {"setup.py": SETUP_PY})
    options = ["-o", project / "dist", *CUDA_TORCH, *ONE_GPU, "--json", "-v"]
    done = torchweld("build", project, *options)
    # A second run would mean that the light stand-in for torch did not serve.
    assert done.stderr.count("import runpy") == (kind == "setup.py")
    # A second time would mean that the pruned headers were thrown away.
    assert done.stderr.count("] compiling csrc/saxpy.cu") == 1
    folder = unpacked(json.loads(done.stdout))
    # pytest comes from this environment, after the CUDA torch.
    script = (
        f"import sys; sys.path += {sys.path}; import pytest, cuda_demo; assert cuda_demo.with_cuda;"
        f"sys.exit(pytest.main([{str(project / 'tests')!r}]))"
    )
    assert " passed" in run_python(folder, "-c", script, **CUDA_REQUEST)


DEVICE_LIBRARY = {
    "setup.py": """
        import os
        from setuptools import setup
        from torch.utils import cpp_extension

        os.environ.update(CC=os.path.abspath("host-gcc"), NVCC_APPEND_FLAGS="-DFROM_VARIABLE=20")
        cpp_extension.COMMON_NVCC_FLAGS.remove("-D__CUDA_NO_HALF_OPERATORS__")
        flags = {"nvcc": ["-rdc=true"], "nvcc_dlink": ["-dlink", "-L.", "-ltwice"]}
        extension = cpp_extension.CUDAExtension(
            "k", ["k.cu"], extra_compile_args=flags, extra_objects=["libtwice.a"]
        )
        setup(name="k", ext_modules=[extension], cmdclass={"build_ext": cpp_extension.BuildExtension})
    """,
    "host-gcc": '#!/bin/sh\nexec gcc -DFROM_HOST=3 "$@"\n',
    "twice.cu": "__device__ float twice(float x) { return 2 * x; }",
    "k.cu": """
        #ifdef __CUDA_NO_HALF_OPERATORS__
        #error setup.py took this away
        #endif
        extern __device__ float twice(float);
        __global__ void kernel(float* x) { *x = twice(*x); }
        extern "C" int value() { return FROM_VARIABLE + FROM_HOST; }
    """,
}


@on_linux
def test_a_setup_pys_host_compiler_variables_and_device_link_reach_nvcc(tmp_path):
    project = write_files(tmp_path, DEVICE_LIBRARY)
    (project / "host-gcc").chmod(0o755)
    request = KitRequest(**CUDA_REQUEST)
    kit, _ = assemble.assemble(request, *assemble.runtime(request), needs_cuda=True)
    options = ["-arch=sm_86", "-rdc=true", "-Xcompiler=-fPIC", "-lib", "-o", "libtwice.a"]
    subprocess.run([kit.cuda.nvcc, *options, "twice.cu"], cwd=project, check=True)
    folder = unpacked(build(project, *CUDA_TORCH, *ONE_GPU))
    code = "import ctypes, torch, k; print(ctypes.CDLL(k.__file__).value())"
    assert run_python(folder, "-c", code, **CUDA_REQUEST).strip() == "23"


KERNEL_FILES = {
    "pyproject.toml": pyproject({"demo._C": {"sources": ["*.cu"]}}),
    "k.cu": """
        #include <torch/extension.h>
        __global__ void twice(float* x) { *x *= 2; }
        at::Tensor degrees(at::Tensor x) {
          if (x.is_cuda()) twice<<<1, 1>>>(x.data_ptr<float>());
          return rad2deg(x);
        }
        TORCH_LIBRARY(demo, m) { m.def("degrees", degrees); }
    """,
}


@on_linux
def test_a_kernel_that_names_nothing_of_python_does_not_depend_on_it(tmp_path):
    project = write_files(tmp_path, KERNEL_FILES)
    folder = unpacked(build(project, *ONE_GPU))
    code = "import torch, demo._C; print(int(torch.ops.demo.degrees(torch.tensor(3.1416))))"
    assert run_python(folder, "-c", code).strip() == "180"
    options = BuildOptions(project, KitRequest(cuda_architectures="8.6"))
    _, built, ctx = compile_project(describe(project), options)
    read = [Path(e) for each in built.objects[0].result.inputs for e in ctx.inputs.paths(each)]
    assert any(each.is_relative_to(ctx.kit.torch.include_dir) for each in read)
    assert not any(each.is_relative_to(ctx.kit.python.include_dir) for each in read)
