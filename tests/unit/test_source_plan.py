import shlex
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from source_support import SCIKIT_BUILD, checkout

from torchweld.base.estimate import Estimate, in_words
from torchweld.kit.compilers import Compilers
from torchweld.kit.model import Msvc, Python
from torchweld.target.platform import Platform
from torchweld.torch_source import checkout as checkouts
from torchweld.torch_source import features, plan, scripts, static_link
from torchweld.torch_source.libraries import Library
from torchweld.torch_source.request import SourceRequest
from torchweld.torch_source.tools import Tools

one_line = st.text(
    st.characters(exclude_categories=["Cc", "Cs", "Zl", "Zp"]) | st.sampled_from("\"'%^&\\$`’")
)


def windows_plan(root, files=None, tools=None, **options):
    python = Python(Platform.WINDOWS, "3.11", root / "python.exe", root, root)
    compilers = Compilers(msvc=Msvc(root / "VS/VC/Tools/MSVC/14.38.33130", root / "kits", "10.0"))
    extras = {"generator": "Ninja", "jobs": 3, **(tools or {})}
    found = Tools(python, compilers, root / "cmake.exe", root / "ninja.exe", **extras)
    read = checkouts.read(checkout(root, files))
    return plan.make(SourceRequest(root, **options), read, found, {})


def test_a_static_windows_build_keeps_the_dll_runtime_and_x64_tools(tmp_path):
    made = windows_plan(tmp_path, static=True, tools={"compiler_cache": tmp_path / "sccache.exe"})
    assert "-DCAFFE2_USE_MSVC_STATIC_RUNTIME=OFF" in made.steps[1].command
    assert made.environment["CXX"].endswith("Hostx64/x64/cl.exe")
    assert made.environment["CMAKE_CXX_COMPILER_LAUNCHER"].endswith("/sccache.exe")
    assert windows_plan(tmp_path).environment["CMAKE_CXX_COMPILER_LAUNCHER"] is None


def test_visual_studio_is_told_the_toolset_that_was_checked(tmp_path):
    tools = {"generator": "Visual Studio 17 2022"}
    _, configure, build, _ = windows_plan(tmp_path, libtorch=True, tools=tools).steps
    assert {"Visual Studio 17 2022", "-Ax64", "-Thost=x64,version=14.38"} <= set(configure.command)
    assert build.command[-1] == "/p:CL_MPCount=3"
    by_setup = windows_plan(tmp_path, tools=tools)
    assert by_setup.environment["CMAKE_GENERATOR_TOOLSET_VERSION"] == "14.38"
    by_scikit = windows_plan(tmp_path, {"pyproject.toml": SCIKIT_BUILD}, tools)
    assert "-Ccmake.args=-Ax64" in by_scikit.steps[2].command
    assert by_scikit.environment.get("CMAKE_GENERATOR_TOOLSET_VERSION") is None


def test_a_blas_is_demanded_and_its_dll_carried(tmp_path):
    blas = Library("OpenBLAS", tmp_path, tmp_path / "b.lib", runtime=(tmp_path / "b.dll",))
    variables = windows_plan(tmp_path, tools={"blas": blas}).environment
    assert "BLAS=OpenBLAS" in variables["TORCHWELD_CONFIRM"]
    assert variables["TORCHWELD_BUNDLE"].endswith("/b.dll")


def script_lines(value, shell):
    step = plan.Step("step", ("program", value))
    made = plan.Plan(Platform.host(), Path("."), {}, (), Path("hook.cmake"), (step,))
    return scripts.content(made, shell).decode().splitlines()


@given(one_line)
def test_sh_reads_back_any_argument(value):
    assert shlex.split(script_lines(value, "sh")[-1]) == ["program", value]


@given(one_line)
def test_cmd_never_sees_an_operator_or_a_variable_in_an_argument(value):
    line = script_lines(value, "bat")[-2]
    assert "%" not in line.replace("%%", "")
    quoted, characters = False, iter(line)
    for character in characters:
        if character == "^" and not quoted:
            next(characters)
        quoted ^= character == '"'
        assert quoted or character not in "&|<>()"
    assert not quoted


@pytest.mark.parametrize(
    ("fragment", "expected"),
    [
        ('-Wl,--no-as-needed,"/a b/libx.so" -Wl,--as-needed', ["/a b/libx.so"]),
        ("-Wl,--whole-archive,lib/libx.a -Wl,--no-whole-archive", ["lib/libx.a"]),
        ('-WHOLEARCHIVE:"C:/a b/x.lib"', ["C:/a b/x.lib"]),
        ("-WHOLEARCHIVE:C:/x.lib", ["C:/x.lib"]),
        ('-LIBPATH:"C:\\a b"', ["-LIBPATH:C:\\a b"]),
        ('-L"/a b" -ldl', ["-L/a b", "-ldl"]),
        ("-Wl,-rpath,/a", []),
        ("kernel32.lib lib\\c10.lib", ["kernel32.lib", "lib\\c10.lib"]),
    ],
)
def test_libraries_are_taken_out_of_a_link_line(fragment, expected):
    assert list(static_link.inputs(fragment)) == expected


def test_a_dropped_feature_comes_with_only_its_own_reasons():
    output = """\
-- Found CUDA: /opt/cuda
-- Could NOT find CUDNN (missing: CUDNN_LIBRARY_PATH)
CMake Warning at a.cmake:1 (message):
  The cuDNN library is
  nowhere.
Call Stack (most recent call first):
  CMakeLists.txt:2 (include)

-- Could NOT find Numa
-- torchweld: dropped USE_CUDNN: asked for ON, got OFF
"""
    [found] = features.dropped(output)
    assert found.evidence == (
        "Could NOT find CUDNN (missing: CUDNN_LIBRARY_PATH)",
        "The cuDNN library is nowhere.",
    )
    assert "--no-cudnn" in found.fix


def test_the_estimate_forgets_a_quick_start():
    estimate = Estimate()
    assert estimate.seconds_left(0, 0, 5000) is None
    estimate.seconds_left(60, 3000, 5000)
    left = [estimate.seconds_left(60 + 10 * step, 3000 + step, 5000) for step in range(1, 201)]
    assert left[-1] == pytest.approx(18000)
    assert in_words(left[-1]) == "about 5 h 0 min"
