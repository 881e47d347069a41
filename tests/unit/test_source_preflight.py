import os
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from source_support import CMAKE, SCIKIT_BUILD, checkout
from support import write_files

from torchweld.base.findings import TorchweldError, UsageError
from torchweld.kit.compilers import Compilers
from torchweld.kit.model import Cuda, Gcc, Msvc, Python
from torchweld.kit.runner import Runner
from torchweld.target.platform import Platform
from torchweld.torch_source import checkout as checkouts
from torchweld.torch_source import (
    compilers,
    cuda_parts,
    demands,
    libraries,
    requirements,
    resources,
    settings,
    submodules,
    tools,
)
from torchweld.torch_source.request import SourceRequest
from torchweld.workflow import source

GIB = 2**30
linux_only = pytest.mark.skipif(os.name == "nt", reason="plans a Linux build")
CUDA_FILE = """\
if(CUDA_VERSION VERSION_LESS 12.1)
  message(FATAL_ERROR "old")
endif()
if(CUDNN_VERSION VERSION_LESS "8.5.0")
  message(FATAL_ERROR "old")
endif()
link_libraries(CUDA::cublas CUDA::nvToolsExt)
"""


def ids(findings):
    return [each.id for each in findings]


def toolkit(root, version="12.8"):
    return Cuda(root, version, root / "bin/nvcc", (root / "include",), (root / "lib64",), ("8.6",))


def python_in(root, platform=Platform.LINUX):
    return Python(platform, "3.11", root / "bin/python", root / "include", root, (root / "site",))


def cudnn_header(major, minor):
    return f"#define CUDNN_MAJOR {major}\n#define CUDNN_MINOR {minor}\n#define CUDNN_PATCHLEVEL 1\n"


@pytest.fixture
def with_compilers(monkeypatch):
    def install(cuda=None, version="12.2.0"):
        found = Compilers(gcc=Gcc(Path("/bin/g++"), Path("/bin/gcc"), version, Path()), cuda=cuda)
        monkeypatch.setattr(compilers, "choose", lambda *_: found)

    return install


@linux_only
def test_all_faults_are_reported_at_once(tmp_path, with_compilers, monkeypatch):
    old_gcc = "if(CMAKE_COMPILER_IS_GNUCXX AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 11.3)\n"
    files = {
        "CMakeLists.txt": CMAKE.replace("3.18", "99.1") + old_gcc + "message(\n FATAL_ERROR x)",
        "cmake/public/cuda.cmake": CUDA_FILE,
        "setup.py": "python_min_version = (3, 99, 0)",
    }
    root = checkout(tmp_path / "pt", files)
    (root / "third_party/fmt/LICENSE").unlink()
    cudnn = write_files(
        tmp_path / "cudnn", {"include/cudnn.h": cudnn_header(7, 6), "lib/libcudnn.so.7": ""}
    )
    with_compilers(toolkit(tmp_path / "cuda", "11.8"), version="9.4.0")
    monkeypatch.setenv("PATH", "")
    request = SourceRequest(root, cudnn=cudnn, blas="eigen", jobs=9999, compiler_cache="sccache")
    findings = source.build(request).result.findings
    assert set(ids(findings)) == {
        *("submodules-missing", "cuda-toolkit-not-found", "nvtx-not-found"),
        *("compiler-cache-not-found", "tool-too-old-for-checkout", "compiler-out-of-memory"),
    }
    said = " ".join(each.message for each in findings)
    for demand in ("CMake 99.1", "GCC 11.3", "CUDA 12.1", "cuDNN 8.5.0", "Python >=3.99"):
        assert demand in said
    assert not (root / "build").exists()


@linux_only
def test_a_cuda_plan_names_one_toolkit_and_demands_its_features(tmp_path, with_compilers):
    cuda = toolkit(tmp_path / "cuda")
    write_files(cuda.root, {"include/cudnn.h": cudnn_header(9, 1), "lib64/libcudnn.so": ""})
    with_compilers(cuda)
    request = SourceRequest(checkout(tmp_path / "pt"), cuda="12.8", blas="eigen", dry_run=True)
    planned = source.build(request).result.extra["environment"]
    assert planned["CMAKE_CUDA_COMPILER"] == planned["CUDA_NVCC_EXECUTABLE"] == str(cuda.nvcc)
    assert planned["TORCH_CUDA_ARCH_LIST"] == "8.6"
    assert "CUDNN_LIBRARY_PATH" in planned["TORCHWELD_FORWARD"].split(";")
    wishes = set(planned["TORCHWELD_CONFIRM"].split(";"))
    assert {"USE_CUDA=ON", "USE_CUDNN=ON", "CUDA_VERSION=12.8", "BLAS=Eigen"} <= wishes
    without = source.build(replace(request, no_cudnn=True)).result.extra["environment"]
    assert without["USE_CUDNN"] == "OFF"


@linux_only
def test_an_error_withholds_the_script_unless_it_is_ignored(tmp_path, with_compilers):
    with_compilers()
    root = checkout(tmp_path / "pt")
    shutil.rmtree(root / "third_party")
    request = SourceRequest(root, libtorch=True, script="sh", output=tmp_path / "out")
    assert "script" not in source.build(request).result.extra
    result = source.build(replace(request, ignore=("submodules-missing",))).result
    assert Path(result.extra["script"]).is_file()


@pytest.mark.parametrize(
    "options",
    [
        {"cuda": "cpu", "cuda_architectures": "8.6"},
        {"cuda": "twelve"},
        {"cuda": "cpu", "settings": ("USE_CUDA=1",)},
        {"static": True, "settings": ("BUILD_SHARED_LIBS=ON",)},
        {"settings": ("USE_CUDA",)},
        {"settings": ("A=1\ncalc",)},
        {"settings": ("A&B=1",)},
        {"settings": ("CMAKE_INSTALL_PREFIX=x",)},
        {"targets": ("c10",), "install": True},
        {"prefix": Path("x")},
        {"build_dir": Path("elsewhere")},
        {"script": "sh", "platform": Platform.WINDOWS},
    ],
)
def test_contradictions_are_wrong_usage(tmp_path, options):
    with pytest.raises(UsageError):
        source.build(SourceRequest(checkout(tmp_path), dry_run=True, **options))


def test_a_folder_that_is_no_checkout_is_named(tmp_path):
    with pytest.raises(UsageError, match="not-a-checkout"):
        checkouts.read(tmp_path)


@pytest.mark.parametrize("text", ["[build-system", "build-system = 1", "project.requires-python=3"])
def test_a_damaged_pyproject_is_named(tmp_path, text):
    with pytest.raises(TorchweldError, match="bad-project"):
        checkouts.read(checkout(tmp_path, {"pyproject.toml": text}))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_back_end_is_told_from_the_files(tmp_path, encoding):
    assert checkouts.read(checkout(tmp_path)).backend == "setup.py"
    (tmp_path / "pyproject.toml").write_bytes(SCIKIT_BUILD.replace("\n", "\r\n").encode(encoding))
    read = checkouts.read(tmp_path)
    assert (read.backend, read.requires_python) == ("scikit-build-core", ">=3.10")


def test_options_override_the_shell_and_unrelated_variables_are_left_alone(tmp_path):
    read = checkouts.read(checkout(tmp_path))
    shell = {"USE_CUDA": "1", "USE_ZEBRA": "1", "BUILD_ID": "7", "DEBUG": "1", "BLAS": "mkl"}
    request, chosen = settings.resolve(SourceRequest(tmp_path), read, shell)
    assert (request.cuda, request.build_type, request.blas) == ("auto", "Debug", "MKL")
    assert chosen == {"USE_ZEBRA": "1"}
    request, _ = settings.resolve(SourceRequest(tmp_path, cuda="cpu", blas="eigen"), read, shell)
    assert (request.cuda, request.blas) == ("cpu", "Eigen")
    assert "'USE_ZEBRA'" in settings.findings({"USE_ZEBAR": "1"}, read)[0].message


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        (
            '"${CMAKE_CXX_COMPILER_ID}" STREQUAL "GNU" AND\n'
            " CMAKE_CXX_COMPILER_VERSION VERSION_LESS 9",
            ["GCC 9"],
        ),
        ("MSVC AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 19.38", ["MSVC 14.38"]),
        ("MSVC_VERSION LESS 1929", ["MSVC 14.29"]),
        ("MSVC_TOOLSET_VERSION LESS 143", ["MSVC 14.30"]),
        (
            'CMAKE_CXX_COMPILER_ID STREQUAL "Clang" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 16',
            [],
        ),
        ("USE_EXTRA AND CUDA_VERSION VERSION_LESS 13.0", []),
        ("NOT CUDA_VERSION VERSION_LESS 13.0", []),
    ],
)
def test_demands_are_the_unconditional_fatal_checks(condition, expected):
    found = demands.parse(f'if({condition})\n  message(FATAL_ERROR "no")\nendif()', "f")
    assert [f"{each.tool} {each.oldest}" for each in found] == expected
    assert demands.parse(f'if({condition})\n  message(WARNING "no")\nendif()', "f") == []


@given(st.lists(st.integers(0, 40), min_size=1, max_size=3), st.text("if() AND\n1.", max_size=40))
def test_a_demand_is_found_among_other_text_and_met_by_itself(parts, noise):
    version = ".".join(map(str, parts))
    text = f"{noise})\nif(CUDA_VERSION VERSION_LESS {version})\nmessage(FATAL_ERROR x)\n{noise}"
    [demand] = demands.parse(text, "f")
    assert demand.is_met_by(version)
    assert not replace(demand, oldest=f"{version}.1").is_met_by(version)


def test_nested_and_half_cloned_submodules_are_found(tmp_path):
    files = {
        ".gitmodules": "path = third_party/fmt\r\n path=third_party/half\r\npath = ../outside",
        "third_party/half/.git": "gitdir: x",
        "third_party/fmt/.gitmodules": "path = jit\npath = googletest\npath = removed",
        "third_party/fmt/jit/.git": "",
        "third_party/fmt/googletest/.git": "",
    }
    read = checkouts.read(checkout(tmp_path, files))
    [found] = submodules.findings(read, system_libraries=False)
    assert found.evidence == ("third_party/fmt/jit", "third_party/half")
    assert "without .git" in found.fix
    (tmp_path / ".git").mkdir()
    assert "submodule update" in submodules.findings(read, system_libraries=False)[0].fix


def test_an_archive_without_a_list_is_judged_by_its_empty_folders(tmp_path):
    (checkout(tmp_path) / ".gitmodules").unlink()
    assert submodules.findings(checkouts.read(tmp_path), system_libraries=False) == []
    (tmp_path / "third_party/onnx").mkdir()
    [found] = submodules.findings(checkouts.read(tmp_path), system_libraries=True)
    assert (found.severity, found.evidence) == ("warning", ("third_party/onnx",))


def test_cudnn_from_nvidias_installer_is_taken_for_the_right_cuda(tmp_path):
    for release, minor in (("12.9", 2), ("13.0", 3)):
        files = {
            f"include/{release}/cudnn.h": "",
            f"include/{release}/cudnn_version.h": cudnn_header(9, minor),
            f"lib/{release}/x64/cudnn.lib": "",
            f"bin/{release}/cudnn64_9.dll": "",
            f"bin/{release}/cudnn_ops64_9.dll": "",
        }
        write_files(tmp_path, files)
    python = python_in(tmp_path, Platform.WINDOWS)
    found = libraries.find_cudnn(tmp_path, toolkit(tmp_path), python)
    assert (found.version, found.file) == ("9.2.1", tmp_path / "lib/12.9/x64/cudnn.lib")
    assert [path.parent.name for path in found.runtime] == ["12.9", "12.9"]
    with pytest.raises(TorchweldError, match="cudnn-not-found"):
        libraries.find_cudnn(tmp_path, toolkit(tmp_path, "11.8"), python)


def test_a_blas_is_found_where_its_variable_points(tmp_path, monkeypatch):
    write_files(tmp_path, {"include/mkl.h": "", "lib/intel64/libmkl_core.a": ""})
    monkeypatch.setenv("MKLROOT", str(tmp_path))
    found = libraries.installed_blas("MKL", python_in(tmp_path / "env"))
    assert found.file == tmp_path / "lib/intel64/libmkl_core.a"


def test_the_toolkits_nvtx_3_serves_a_checkout_that_can_use_it(tmp_path):
    text = "if(USE_SYSTEM_NVTX)\nfind_path(d nvtx3)\nelse()\nlink(CUDA::nvToolsExt)\nendif()"
    read = checkouts.read(checkout(tmp_path / "pt", {"cmake/public/cuda.cmake": text}))
    cuda = toolkit(tmp_path / "cuda")
    assert ids(cuda_parts.nvtx_findings(read, cuda, Platform.LINUX)) == ["nvtx-not-found"]
    (cuda.root / "include/nvtx3").mkdir(parents=True)
    assert cuda_parts.nvtx_findings(read, cuda, Platform.LINUX) == []


def test_only_missing_build_requirements_are_fetched(tmp_path):
    wanted = '"PyYAML", "six>=2", "numpy", "cmake", "dataclasses", "old; python_version<\'3\'"'
    root = checkout(tmp_path / "pt", {"pyproject.toml": f"[build-system]\nrequires=[{wanted}]"})
    for name in ("pyyaml", "six"):
        write_files(tmp_path, {f"site/{name}-1.dist-info/METADATA": f"Name: {name}\nVersion: 1\n"})
    read, python = checkouts.read(root), python_in(tmp_path)
    assert requirements.missing(read, python, libtorch=True, wheel=False) == ["six>=2"]
    for_wheel = requirements.missing(read, python, libtorch=False, wheel=True)
    assert for_wheel == ["six>=2", "numpy", "build"]


def test_visual_studio_is_named_after_its_msbuild(tmp_path):
    msvc = Msvc(tmp_path / "VC/Tools/MSVC/14.29.30133", tmp_path, "10")
    with pytest.raises(TorchweldError, match="generator-not-available"):
        tools.visual_studio_generator(msvc)
    for name in ("v160", "v170"):
        (tmp_path / "MSBuild/Microsoft/VC" / name).mkdir(parents=True)
    assert tools.visual_studio_generator(msvc) == "Visual Studio 17 2022"


def test_a_long_path_is_judged_with_the_checkouts_own_names():
    names = ["aten/" + "n" * 100 + ".cpp"]
    short, long = (SourceRequest(Path("/" + "d" * length)) for length in (20, 100))
    assert resources.path_findings(short, names, Runner()) == []
    assert ids(resources.path_findings(long, names, Runner())) == ["path-too-long"]


def test_disk_and_memory_are_measured_against_the_job(tmp_path, monkeypatch):
    usage = shutil.disk_usage(tmp_path)._replace(free=8 * GIB)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    request, names = SourceRequest(tmp_path, build_type="Release"), ["a.cpp"] * 2000
    assert resources.disk_findings(request, names, None) == []
    [found] = resources.disk_findings(replace(request, build_type="Debug"), names, None)
    assert (found.id, found.severity) == ("disk-full", "error")
    assert resources.memory_findings(8, None, 16 * GIB) == []
    assert resources.memory_findings(8, toolkit(tmp_path), 16 * GIB)[0].fix == "Use -j 4."
