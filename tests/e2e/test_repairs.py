"""Each repair, on code that a real compiler rejects without it."""

import re
import subprocess

from cuda_support import CUDA_TORCH, ONE_GPU, on_linux
from support import finding_ids, pyproject, run_python, torchweld, torchweld_json, write_files

from torchweld.compile.repair.entries import REPAIRS
from torchweld.package import built_for

TORCH = "#include <ATen/ATen.h>\n"
# By how its title starts, what each repair gets. An f() gives 42.
AGED = {
    "dispatch": TORCH
    + """int f() {
      auto x = at::full({1}, 42.0); int r = 0;
      AT_DISPATCH_FLOATING_TYPES(x.type(), "f", [&] { r = *x.data_ptr<scalar_t>(); });
      return r; }""",
    "Tensor.data": """
      struct Tensor { template <class T> T* data_ptr() { static T v = 42; return &v; } };
      int f() { return *Tensor().data<int>(); }""",
    "AT_CHECK": TORCH
    + 'int f() { try { AT_CHECK(false, "no"); } catch (const c10::Error&) { return 42; } return 0; }',
    "TH's": '#include <TH/TH.h>\nint f() { THAssert(1); THArgCheck(2 > 1, 1, "no"); return 42; }',
    "<cfloat>": "int f() { return FLT_MAX > 0 ? 42 : 0; }",
    "<cstdint>": "int f() { return uint8_t(256 + 42); }",
    "<limits>": "#include <cstddef>\nint f() { return std::numeric_limits<char>::digits * 6; }",
    "C++20 took": """#include <math.h>
      static float lerp(float a, float b, float t) { return a + b + t; }
      int f() { return lerp(40.f, 1.f, 1.f); }""",
    "C++20 made": "int f() { int concept = 40, requires = 2; return concept + requires; }",
}
LINUX_ONLY = {
    "long": TORCH
    + "int f() { return *at::full({1}, 42L << 32, at::kLong).data_ptr<long>() >> 32; }".replace(
        "42L <<", "long(42) <<"
    ),
    "uint": "int f() { uint a = 40; ushort b = 2; return a + b; }",
    "names that windows.h": "#include <windows.h>\nint f() { int small = 42; return small; }",
    "GNU's suffix": "int f() { return 4.2e1d; }",
}
LINUX_ONLY_KERNELS = {
    "directives": """#define CALL(...) __VA_ARGS__
      int f() { CALL(
      #ifndef OTHER
        return 42;
      #endif
      ) }""",
}


def project_of(folder, cases, suffix=".cpp"):
    files = {
        f"{index}{suffix}": re.sub(r"\bint f\(\)", f"int f{index}()", text)
        for index, text in enumerate(cases.values())
    }
    calls = [f"f{index}()" for index in range(len(cases))]
    files["module.cpp"] = f"""
        #include <Python.h>
        int {", ".join(calls)};
        static PyModuleDef definition = {{PyModuleDef_HEAD_INIT, "aged"}};
        PyMODINIT_FUNC PyInit_aged() {{
          PyObject* module = PyModule_Create(&definition);
          PyModule_AddObject(module, "values", Py_BuildValue("[{"i" * len(calls)}]", {", ".join(calls)}));
          return module;
        }}
    """
    settings = pyproject({"aged": {"sources": [*files], "flags": ["-std=c++20"]}})
    return write_files(folder, {**files, "pyproject.toml": settings})


def built(project, *options):
    """The wheel, and the repairs that the note lists."""
    report = torchweld_json("build", *options, cwd=project)
    (note,) = (each for each in report["findings"] if each["id"] == "sources-repaired")
    return project / report["artifacts"][0]["path"], note["evidence"]


def check(project, cases, *options):
    before = {each: each.read_bytes() for each in project.glob("*.c*")}
    wheel, titles = built(project, *options)
    assert [key for key in cases if not any(each.startswith(key) for each in titles)] == []
    assert run_python(wheel, "import torch, aged; print(aged.values)") == str([42] * len(cases))
    assert before == {each: each.read_bytes() for each in before}


@on_linux
def test_aged_code_is_repaired_in_a_copy_and_the_patch_makes_that_needless(tmp_path):
    project = project_of(tmp_path / "my projé", AGED)
    check(project, AGED)
    assert "compiling" not in torchweld("build", cwd=project).stderr
    torchweld("build", "--no-repair", cwd=project, status=1)
    patch = torchweld("port", cwd=project).stdout
    subprocess.run(["git", "apply"], input=patch, cwd=project, text=True, check=True)
    assert finding_ids(torchweld_json("build", "--no-repair", cwd=project)) == []


@on_linux
def test_a_setup_py_behind_a_link_is_repaired_though_its_paths_are_absolute(tmp_path):
    cases = {"<cfloat>": AGED["<cfloat>"]}
    project = project_of(tmp_path / "real", cases)
    (project / "pyproject.toml").unlink()
    (project / "setup.py").write_text(
        "import glob, os, setuptools as s\n"
        "s.setup(name='aged', ext_modules=[s.Extension('aged', glob.glob(os.getcwd() + '/*.cpp'))])"
    )
    (tmp_path / "link").symlink_to(project)
    check(project, cases, tmp_path / "link")


def test_linux_code_is_repaired_for_windows(tmp_path, msvc, wine):
    check(project_of(tmp_path, LINUX_ONLY), LINUX_ONLY, "--platform", "windows")


def test_a_wheel_for_windows_requires_the_triton_that_exists_there(tmp_path, msvc, wine):
    wanted = ["triton==3.1.0", "tritonclient", 'triton>=3; sys_platform == "linux"']
    script = (
        f"import setuptools; setuptools.setup(name='a', version='1', install_requires={wanted})"
    )
    wheel, titles = built(write_files(tmp_path, {"setup.py": script}), "--platform", "windows")
    assert ["triton-windows" in each for each in titles] == [True]
    assert [*map(str, built_for.read(wheel).requires)][:3] == [
        "triton-windows==3.1.0.*",
        *wanted[1:],
    ]


def test_type_information_is_turned_on_again_for_windows(tmp_path, msvc, wine):
    text = "struct A { virtual ~A() {} }; struct B : A {}; A* a = new B;"
    cases = {"/GR-": text + "int f() { return dynamic_cast<B*>(a) ? 42 : 0; }"}
    settings = project_of(tmp_path, cases) / "pyproject.toml"
    settings.write_text(settings.read_text().replace('"-std=c++20"', '"/GR-"'))
    check(tmp_path, cases, "--platform", "windows")


def test_linux_kernels_are_repaired_for_windows(tmp_path, msvc, wine):
    project = project_of(tmp_path, LINUX_ONLY_KERNELS, ".cu")
    check(project, LINUX_ONLY_KERNELS, "--platform", "windows", *ONE_GPU)


def test_a_mistake_is_reported_as_the_user_wrote_it(tmp_path):
    project = project_of(tmp_path, {"": "int f() { return missing; }"})
    report = torchweld_json("build", cwd=project, status=1)
    assert finding_ids(report) == ["source-error"]


KERNELS = {
    "<thrust/unique.h>": """#include <thrust/device_ptr.h>
      int f() { int v[] = {1, 1, 2}; return 40 + (thrust::unique(v, v + 3) - v); }""",
    "helpers that CUB": """#include <cub/thread/thread_operators.cuh>
      __global__ void lanes(int* x) { cub::CTA_SYNC(); *x = cub::LaneId(); }
      int f() { return cub::Sum()(cub::Max()(40, 3), cub::Min()(2, 5)); }""",
    "functors": """#include <thrust/functional.h>
      #include <thrust/pair.h>
      struct Twice : public thrust::unary_function<int, thrust::pair<int, int>> {
        int operator()(int x) const { return 2 * x; } };
      int f() { return Twice()(21); }""",
    "CUB leaves": """#include <cub/device/device_reduce.cuh>
      namespace nvtx3 { class domain {}; }
      int f() { return 41 + sizeof(nvtx3::domain); }""",
    "cudaMemPrefetchAsync": """#include <cstddef>
      void fetch(void* p) { cudaMemPrefetchAsync(p, 8, 0, nullptr); }
      void advise(void* p) { cudaMemAdvise(p, 8, cudaMemAdviseSetReadMostly, cudaCpuDeviceId); }
      int f() { return 42; }""",
    "template kernels": """template <class T> __global__ void kernel(T*);
      void launch(float* x) { kernel<<<1, 1>>>(x); }
      int f() { return 42; }""",
    "": """template <class T> __global__ void kernel(T* x) { *x = 1; }
      template __global__ void kernel(float*);
      int f() { return 42; }""",
}


@on_linux
def test_kernels_from_before_cuda_13(tmp_path):
    cases = dict(KERNELS)
    if int(subprocess.check_output(["g++", "-dumpversion"]).split(b".")[0]) == 12:
        cases["shared_ptr"] = """#include <memory>
          #include <cuda/std/memory>
          #include <cuda/std/utility>
          using Pair = cuda::std::pair<int, int>;
          int f() { std::shared_ptr<Pair> p = std::make_unique<Pair>(42, 0); return p->first; }"""
    check(project_of(tmp_path, cases, ".cu"), cases, *ONE_GPU)


@on_linux
def test_thc_names(tmp_path):
    text = """#include <THC/THC.h>
      extern THCState* state;
      void* get() { THCudaCheck(cudaGetLastError()); return THCudaMalloc(state, 4); }
      int f() { return THCCeilDiv(83, 2); }"""
    project = project_of(tmp_path, {"THC": text, "": "int f() { return 42; }"})
    (project / "k.cu").write_text("#include <THC/THCAtomics.cuh>\n")
    settings = project / "pyproject.toml"
    settings.write_text(settings.read_text().replace('"module.cpp"', '"module.cpp", "k.cu"'))
    wheel, titles = built(project, *CUDA_TORCH, *ONE_GPU)
    assert titles == [each.title for each in REPAIRS if each.title.startswith("THC")]
    patch = torchweld("port", *CUDA_TORCH, *ONE_GPU, cwd=project).stdout
    assert "+#include <ATen/cuda/Atomic.cuh>" in patch
    code = "import torch, aged; print(aged.values)"
    assert run_python(wheel, code, *CUDA_TORCH) == "[42, 42]"


# What glibc 2.42 adds, on top of this machine's header.
NEW_GLIBC = """#include_next <bits/mathcalls.h>
extern double rsqrt(double) noexcept(true);
"""


@on_linux
def test_a_glibc_that_is_newer_than_cuda_needs_no_repair(tmp_path):
    cases = {"glibc": "__global__ void k(double* x) { *x = rsqrt(*x); }\nint f() { return 42; }"}
    project = write_files(project_of(tmp_path, cases, ".cu"), {"new/bits/mathcalls.h": NEW_GLIBC})
    with (project / "pyproject.toml").open("a") as settings:
        settings.write('cuda-flags = ["-isystem", "new"]')
    assert torchweld_json("build", "--no-repair", *ONE_GPU, cwd=project)["artifacts"]
