"""Unmodified CMake projects, built with real compilers."""

import os
import shutil
import subprocess
import sys
import time
import zipfile
from pathlib import Path

import psutil
import pytest
from cmake_projects import BINDINGS, FEATURES, MODULE, REGISTRATIONS
from support import EXAMPLES, finding_ids, lacking, torchweld, torchweld_json, write_files

from torchweld.base import cache
from torchweld.frontends.cmake import environment
from torchweld.kit import assemble
from torchweld.kit.model import KitRequest
from torchweld.target.platform import Platform

HOST = Platform.host().value
EXAMPLE = EXAMPLES / "cmake-backend"
HEAD = "cmake_minimum_required(VERSION 3.20)\nproject(small C)\n"
MAIN = "int main(void) { return 0; }"


def build(project, *options, platform=HOST, **settings):
    output = project.with_name("dist")
    return torchweld_json(
        "build", project, "-o", output, "--platform", platform, *options, **settings
    )


def artifact(report, kind):
    return next(Path(each["path"]) for each in report["artifacts"] if each["kind"] == kind)


def output_of(program, platform=HOST, *arguments):
    return torchweld("run", "--platform", platform, "--", program, *arguments).stdout


def python_says(code, wheel, platform):
    command = ("run", "--platform", platform, "--with", wheel, "--", "python", "-c", code)
    return torchweld(*command).stdout.strip()


def listing(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*")}


def restore_older(path, text):
    path.write_text(text)
    os.utime(path, (1e9, 1e9))


def cmake(*arguments, cwd=None):
    return subprocess.run(
        [environment.cmake(), *map(str, arguments)],
        cwd=cwd,
        env={**os.environ, **environment.OLD_PROJECTS},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
        timeout=600,
    )


def test_the_example_does_not_build_with_mingw(tmp_path, msvc):
    compiler = shutil.which("x86_64-w64-mingw32-g++") or lacking("MinGW is not installed")
    torch, python = assemble.runtime(KitRequest(Platform.WINDOWS))
    settings = {
        "CMAKE_SYSTEM_NAME": "Windows",
        "CMAKE_C_COMPILER": compiler.replace("g++", "gcc"),
        "CMAKE_CXX_COMPILER": compiler,
        "CMAKE_MAKE_PROGRAM": environment.ninja(),
        "CMAKE_PREFIX_PATH": torch.root,
        "PYTHON_EXECUTABLE": sys.executable,
        "PYTHON_INCLUDE_DIR": python.include_dir,
        "PYTHON_LIBRARY": python.lib_dir / "python3.lib",
    }
    defines = (f"-D{name}={value}" for name, value in settings.items())
    configured = cmake("-S", EXAMPLE, "-B", tmp_path, "-G", "Ninja", *defines)
    assert configured.returncode == 0, configured.stdout
    built = cmake("--build", tmp_path, "--target", "CMakeFiles/_native.dir/src/backend.cpp.obj")
    # Torch's CMake files hand MSVC's flags to g++, which takes them for files.
    assert built.returncode != 0 and "/EHsc" in built.stdout and "/bigobj" in built.stdout
    assert "multiple files" in built.stdout or "linker input" in built.stdout


def check_example(tmp_path, platform, *options):
    report = torchweld_json("build", EXAMPLE, "-o", tmp_path, "--platform", platform, *options)
    assert [each["kind"] for each in report["artifacts"]] == ["wheel"]
    code = """if True:
        import torch, toy_backend
        try:
            toy_backend.affine(torch.ones(1).double())
        except RuntimeError as error:
            print(toy_backend.affine(torch.tensor([1.0, 2.0])).tolist(), "float32" in str(error))
    """
    assert python_says(code, artifact(report, "wheel"), platform) == "[3.0, 5.0] True"


def test_the_example_gives_a_wheel_that_works(tmp_path, platform):
    check_example(tmp_path, platform)


@pytest.mark.slow
def test_the_example_with_the_platforms_own_compiler(tmp_path, platform):
    check_example(tmp_path, platform, "--compiler", "msvc" if platform == "windows" else "gcc")


def test_generators_subprojects_and_install_rules(tmp_path, platform):
    project = write_files(tmp_path / "a café", FEATURES)
    before = listing(project)
    report = build(project, "-D", "LOUD=ON", "-D", "LOUDD=1", platform=platform)
    assert listing(project) == before
    assert finding_ids(report, "warning") == ["cmake-option-unused"]
    program = artifact(report, "executable")
    moved = program.parent.parent.rename(tmp_path / "moved")
    greeting, text, values, system = output_of(moved / "bin" / program.name, platform).split("|")
    assert (greeting, text) == ("hello", "it's $HOME & 100%")
    assert values == "table=7 part=1 loud=1 threads=2"
    assert (
        system
        == {
            "linux": "dialect=2 windows=0 mman=1 host=1",
            "windows": "dialect=1 windows=1 mman=0 host=0",
        }[platform]
    )
    library = "lib/greeting.lib" if platform == "windows" else "lib/libgreeting.so"
    assert all(
        (moved / each).is_file() for each in (library, "include/greet.h", "share/finished.txt")
    )


def test_nothing_stale_is_reused(tmp_path):
    project = write_files(tmp_path / "project", FEATURES)

    def values():
        return output_of(artifact(build(project), "executable")).split("|")[2]

    assert values() == "table=7 part=1 loud=0 threads=2"
    again = torchweld("build", project, "-o", tmp_path / "dist", "-v").stderr
    assert [line for line in again.splitlines() if "install" not in line] == []

    # Neither is named by DEPENDS or by a list of sources.
    restore_older(project / "table.txt", "8")
    (project / "parts/first.c").unlink()
    restore_older(project / "parts/second.c", "int part(void) { return 2; }")
    assert values() == "table=8 part=2 loud=0 threads=2"

    # CMake's cache would keep the old default.
    script = project / "CMakeLists.txt"
    restore_older(script, script.read_text().replace('"" OFF', '"" ON'))
    assert values() == "table=8 part=2 loud=1 threads=2"

    mark = f"CMAKE_HOME_DIRECTORY:INTERNAL={project.as_posix()}\n"
    caches = cache.build_dir("cmake").glob("*/b/CMakeCache.txt")
    (tree,) = (each.parent for each in caches if mark in each.read_text("utf-8"))
    (tree / "CMakeFiles/rules.ninja").unlink()
    assert values() == "table=8 part=2 loud=1 threads=2"


def test_op_libraries_stay_linked(tmp_path, platform):
    report = build(write_files(tmp_path / "project", REGISTRATIONS), platform=platform)
    assert output_of(artifact(report, "executable"), platform) == "11"
    shutil.rmtree(tmp_path / "dist")


@pytest.mark.slow
def test_pybind11_module_that_forgets_torch_python(tmp_path, platform):
    report = build(write_files(tmp_path / "project", BINDINGS), platform=platform)
    wheel = artifact(report, "wheel")
    assert wheel.name.startswith("bindings-2.1+")
    code = "import torch, bindings; print(bindings.twice(torch.ones(1)).item())"
    assert python_says(code, wheel, platform) == "2.0"


def test_python_answers_for_the_target(tmp_path, platform):
    script = """
        find_package(Python 3.9 REQUIRED COMPONENTS Interpreter Development.Module)
        execute_process(COMMAND ${Python_EXECUTABLE} -c
          "import importlib.util as u; print(u.find_spec('torch').submodule_search_locations[0])"
          OUTPUT_VARIABLE torch OUTPUT_STRIP_TRAILING_WHITESPACE)
        find_library(C10 c10 PATHS ${torch}/lib NO_DEFAULT_PATH REQUIRED)
        add_subdirectory(finder)
        Python3_add_library(_C MODULE module.c WITH_SOABI)
        add_library(helper STATIC helper.c)
        set_target_properties(_C PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_SOURCE_DIR}/src/pkg)
    """
    files = {"CMakeLists.txt": HEAD + script, "module.c": MODULE, "src/pkg/__init__.py": ""}
    project = write_files(tmp_path / "project", {**files, "helper.c": "int x;", "helper.h": ""})
    # As a project's own copy of pybind11 does.
    write_files(project, {"finder/CMakeLists.txt": "find_package(Python3 REQUIRED GLOBAL)"})
    report = build(project, platform=platform)
    names = zipfile.ZipFile(artifact(report, "wheel")).namelist()
    ending = "win_amd64.pyd" if platform == "windows" else "linux-gnu.so"
    assert "pkg/__init__.py" in names
    assert [each for each in names if each.startswith("pkg/_C.") and each.endswith(ending)]
    assert (artifact(report, "static").parent.parent / "include/helper.h").is_file()


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        (
            "add_library(_C STATIC x.c)\nadd_library(py SHARED module.c)\ntarget_link_libraries(py _C)\n"
            "set_target_properties(py PROPERTIES OUTPUT_NAME _C ARCHIVE_OUTPUT_NAME py)\n"
            "install(TARGETS py LIBRARY DESTINATION python/pkg)",
            "pkg/_C.cp",
        ),
        ("add_library(ops SHARED x.c)\ninstall(TARGETS ops DESTINATION python/pkg)", "ops."),
    ],
    ids=["module-named-like-its-library", "op-library"],
)
def test_what_is_installed_into_a_package_gives_a_wheel(tmp_path, platform, script, expected):
    files = {
        "CMakeLists.txt": f"{HEAD}{script}\ninstall(FILES __init__.py DESTINATION python/pkg)",
        "__init__.py": "from . import _C",
        "module.c": f"{MODULE}\nint x(void); int y(void) {{ return x(); }}",
        "x.c": "int x(void) { return 1; }",
    }
    report = build(write_files(tmp_path / "project", files), platform=platform)
    assert [each["kind"] for each in report["artifacts"]] == ["wheel"]
    names = zipfile.ZipFile(artifact(report, "wheel")).namelist()
    code, binary = sorted((n for n in names if "dist-info" not in n), key=lambda n: n[-3:] != ".py")
    assert code == "pkg/__init__.py" and binary.startswith("pkg/") and expected in binary


def test_a_library_from_a_prefix_and_one_from_an_external_project(tmp_path):
    def library(name):
        script = f"add_library({name} SHARED x.c)\ninstall(TARGETS {name})"
        return {"CMakeLists.txt": HEAD + script, "x.c": f"int {name}(void) {{ return 1; }}"}

    first = build(write_files(tmp_path / "first", library("first")))
    script = """
        include(ExternalProject)
        set(second ${CMAKE_BINARY_DIR}/second/lib/${CMAKE_SHARED_LIBRARY_PREFIX}second${CMAKE_LINK_LIBRARY_SUFFIX})
        if(NOT WIN32)
          string(APPEND second .so)
        endif()
        ExternalProject_Add(outer SOURCE_DIR ${CMAKE_SOURCE_DIR}/second BUILD_BYPRODUCTS ${second}
          CMAKE_ARGS -DCMAKE_INSTALL_PREFIX=${CMAKE_BINARY_DIR}/second -DCMAKE_INSTALL_LIBDIR=lib)
        find_library(FIRST first REQUIRED)
        add_executable(both main.c)
        target_link_libraries(both ${FIRST} ${second})
        add_dependencies(both outer)
    """
    main = '#include <stdio.h>\nint first(), second();\nint main() { printf("%d", first() + second()); }'
    project = write_files(tmp_path / "both", {"CMakeLists.txt": HEAD + script, "main.c": main})
    write_files(project / "second", library("second"))
    assert finding_ids(build(project, status=1)) == ["cmake-dependency-missing"]
    prefix = artifact(first, "shared").parent.parent
    program = artifact(build(project, "--prefix", prefix), "executable")
    shutil.rmtree(prefix)
    assert output_of(program) == "2"


@pytest.mark.parametrize(
    ("script", "source", "cause", "shown"),
    [
        ("add_executabel(app main.c)", MAIN, "cmake-failed", "add_executabel"),
        ("find_package(Absent REQUIRED)", MAIN, "cmake-dependency-missing", "Absent"),
        ("add_executable(app main.c)", "int main(void) { return 0 }", "source-error", "main.c"),
        (
            "add_executable(app main.c)\n"
            "add_custom_target(step ALL COMMAND ${CMAKE_COMMAND} -E cat absent.txt)",
            MAIN,
            "cmake-command-failed",
            "absent.txt",
        ),
    ],
)
def test_mistakes_are_named(tmp_path, script, source, cause, shown):
    files = {"CMakeLists.txt": HEAD + script, "main.c": source}
    first = build(write_files(tmp_path / "project", files), status=1)["findings"][0]
    assert first["id"] == cause
    assert shown in first["message"] + "".join(first["evidence"])


def test_a_killed_build_leaves_nothing_running_or_half_made(tmp_path):
    script = """
        add_custom_command(OUTPUT main.c COMMAND ${Python_EXECUTABLE} ${CMAKE_SOURCE_DIR}/slow.py)
        add_executable(app ${CMAKE_BINARY_DIR}/main.c)
    """
    marker = tmp_path / "pid"
    slow = f"""
        import os, pathlib, time
        marker = pathlib.Path({str(marker)!r})
        pathlib.Path("main.c").write_text("int main(void) {{")
        if not marker.exists():
            marker.write_text(str(os.getpid()))
            time.sleep(120)
        pathlib.Path("main.c").write_text({MAIN!r})
    """
    project = write_files(tmp_path / "project", {"CMakeLists.txt": HEAD + script, "slow.py": slow})
    command = [sys.executable, "-m", "torchweld", "build", project, "-o", tmp_path / "dist"]
    with subprocess.Popen(command) as running:
        while not (marker.exists() and marker.read_text()):
            assert running.poll() is None
            time.sleep(0.05)
        generator = psutil.Process(int(marker.read_text()))
        running.kill()
    deadline = time.monotonic() + 20
    with pytest.raises((psutil.NoSuchProcess, ProcessLookupError)):
        while time.monotonic() < deadline:
            if generator.status() == psutil.STATUS_ZOMBIE:
                raise ProcessLookupError
            time.sleep(0.05)
    assert output_of(artifact(build(project), "executable")) == ""


# What `torchweld toolchain` looks for in a source file, without the cost of torch's headers.
ANNOUNCER = """
    #include <stdio.h>
    #define TORCH_LIBRARY(name) static int registered = printf(#name);
    TORCH_LIBRARY(NAME)
"""


def build_preset(project, preset):
    for arguments in (("--preset", preset), ("--build", "--preset", preset)):
        done = cmake(*arguments, cwd=project)
        assert done.returncode == 0, done.stdout
    return project / "build" / preset


def test_presets_keep_registrations_in_a_build_that_cmake_runs(tmp_path, platform):
    files = {
        **REGISTRATIONS,
        "CMakeLists.txt": REGISTRATIONS["CMakeLists.txt"].replace("3.18", "3.1"),
        "shared.cpp": ANNOUNCER.replace("NAME", "shared"),
        "static.cpp": ANNOUNCER.replace("NAME", "static"),
        "main.cpp": "#include <c10/core/DeviceType.h>\nint main() { c10::DeviceTypeName(c10::kCPU); }",
    }
    project = write_files(tmp_path / "a café", files)
    preset = torchweld_json("toolchain", project, "--platform", platform)["preset"] + "-debug"
    program = build_preset(project, preset) / Platform(platform).executable("app")
    assert output_of(program, platform) in ("sharedstatic", "staticshared")
    shutil.rmtree(project / "build")


def test_a_prebuilt_library_is_kept_in_a_build_that_cmake_runs(tmp_path, platform):
    library = {
        "CMakeLists.txt": f"{HEAD}enable_language(CXX)\nadd_library(ops SHARED ops.cpp)",
        "ops.cpp": ANNOUNCER.replace("NAME", "kept") + "void unused() {}",
    }
    built = artifact(build(write_files(tmp_path / "ops", library), platform=platform), "shared")
    linked = built.parent.parent / "lib/ops.lib" if platform == "windows" else built
    files = {"CMakeLists.txt": f"{HEAD}add_executable(app main.c)", "main.c": MAIN}
    project = write_files(tmp_path / "app", files)
    preset = torchweld_json("toolchain", project, "--platform", platform, "--keep", linked)[
        "preset"
    ]
    program = build_preset(project, preset) / Platform(platform).executable("app")
    shutil.copy(built, program.parent)
    assert output_of(program, platform) == "kept"


KERNELS = {
    "CMakeLists.txt": """
        cmake_minimum_required(VERSION 3.18)
        project(kernels LANGUAGES CXX CUDA)
        find_package(CUDAToolkit REQUIRED)
        add_library(kernels STATIC kernel.cu device.cu)
        set_target_properties(kernels PROPERTIES CUDA_SEPARABLE_COMPILATION ON CUDA_ARCHITECTURES native)
        add_executable(app main.cpp)
        target_link_libraries(app kernels CUDA::cudart)
    """,
    "device.cu": "__device__ float twice(float x) { return x * 2; }",
    "kernel.cu": """
        __device__ float twice(float);
        __global__ void kernel(float* x) { *x = twice(*x); }
        void launch() { kernel<<<1, 1>>>(nullptr); }
    """,
    "main.cpp": """
        #include <cuda_runtime.h>
        #include <cstdio>
        void launch();
        int main(int count, char**) { count > 1 ? launch() : (void)std::printf("%d", CUDART_VERSION); }
    """,
}


@pytest.mark.slow
def test_a_project_that_enables_cuda_is_given_a_toolkit(tmp_path, platform):
    project = write_files(tmp_path / "project", KERNELS)
    report = build(project, "--cuda-architectures", "8.6", platform=platform)
    assert int(output_of(artifact(report, "executable"), platform)) >= 11000


SCATTER_PROGRAM = {
    "CMakeLists.txt": """
        cmake_minimum_required(VERSION 3.10)
        project(predict)
        find_package(Torch REQUIRED)
        find_package(TorchScatter REQUIRED)
        add_executable(predict main.cpp)
        target_link_libraries(predict ${TORCH_LIBRARIES} TorchScatter::TorchScatter)
    """,
    "main.cpp": """
        #include <torch/script.h>
        #include <cstdio>
        int main(int, char** arguments) {
          auto values = at::tensor({1.0f, 5.0f, 2.0f, 4.0f});
          auto groups = at::tensor({0, 0, 1, 1}, at::kLong);
          auto most = torch::jit::load(arguments[1]).forward({values, groups}).toTensor();
          std::printf("%g %g", most[0].item<double>(), most[1].item<double>());
        }
    """,
}
SCATTER_MODEL = """
import sys, torch
torch.library.define(
    "torch_scatter::scatter_max",
    "(Tensor src, Tensor index, int dim, Tensor? out, int? size) -> (Tensor, Tensor)",
)
class Model(torch.nn.Module):
    def forward(self, values, groups):
        return torch.ops.torch_scatter.scatter_max(values, groups, 0, None, None)[0]
torch.jit.script(Model()).save(sys.argv[1])
"""


@pytest.mark.slow
def test_torch_scatter_and_a_program_that_never_refers_to_it(tmp_path, platform):
    from packaging.requirements import Requirement

    from torchweld.install.catalogue import Catalogue
    from torchweld.kit import python as pythons

    python = pythons.active()
    catalogue = Catalogue(python, python.version, [])
    offered = catalogue.usual(Requirement("torch-scatter==2.1.2"))
    source, _ = catalogue.source(next(e.link for e in offered if not e.link.is_wheel), tmp_path)
    options = ("-o", tmp_path / "dist", "--platform", platform)
    library = artifact(torchweld_json("build", source / "CMakeLists.txt", *options), "shared")

    project = write_files(tmp_path / "predict", SCATTER_PROGRAM)
    report = build(project, "--prefix", library.parent.parent, platform=platform)
    shutil.rmtree(library.parent.parent)
    write_files(tmp_path, {"model.py": SCATTER_MODEL})
    subprocess.run([sys.executable, "model.py", "model.pt"], cwd=tmp_path, check=True)
    assert output_of(artifact(report, "executable"), platform, tmp_path / "model.pt") == "5 4"
    shutil.rmtree(tmp_path / "dist")
