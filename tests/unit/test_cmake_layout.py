"""Where a CMake project's files go, and the files that `torchweld toolchain` writes."""

import json
from pathlib import Path, PurePosixPath
from xml.etree import ElementTree

import pytest
from support import write_files

from torchweld.base.findings import TorchweldError
from torchweld.engine.context import BuildContext
from torchweld.frontends.cmake import (
    compiling,
    keep_flags,
    layout,
    presets,
    props,
    shell,
    toolchain_file,
)
from torchweld.frontends.cmake.ninja_file import Step
from torchweld.kit.model import Kit, Msvc, Python, Torch
from torchweld.target.platform import Platform

PYTHON = Python(
    Platform.WINDOWS, "3.12", Path("/py/python.exe"), Path("/py/include"), Path("/py/libs")
)


@pytest.mark.parametrize(
    ("module", "others", "root"),
    [
        ("_C.so", [], "."),
        ("pkg/_C.so", [], "."),
        ("lib/_C.so", [], "lib"),
        ("python/pkg/sub/_C.so", ["python/pkg/__init__.py"], "python"),
        ("python/_C.so", ["python/__init__.py"], "."),
        ("lib/python3.12/site-packages/pkg/_C.so", [], "lib/python3.12/site-packages"),
        ("lib/python3/pkg/_C.so", ["lib/python3/pkg/__init__.py"], "lib/python3"),
    ],
)
def test_the_folder_that_python_would_import_from(module, others, root):
    assert layout.import_root(PurePosixPath(module), others) == PurePosixPath(root)


def test_what_is_for_native_users_stays_out_of_the_wheel():
    files = ["pkg/a.py", "pkg/lib/libx.so", "pkg/x.lib", "include/x.h", "lib/libx.so", "lib/b.py"]
    assert [*layout.under([PurePosixPath()], files)] == ["pkg/a.py", "pkg/lib/libx.so"]
    assert layout.under([PurePosixPath("lib")], files) == {"lib/b.py": "b.py"}


@pytest.mark.parametrize(
    ("written", "named"),
    [("m.pyd", "m.pyd"), ("m.so", "m.cp312-win_amd64.pyd"), ("m.dll", "m.cp312-win_amd64.pyd")],
)
def test_a_module_gets_a_name_that_python_imports(written, named):
    assert layout.file_name(written, "m", PYTHON) == named


@pytest.mark.parametrize(
    ("code", "package"),
    [
        (b"from . import a, _C", "pkg"),
        (b"from ._C import f", "pkg"),
        (b"import pkg._C as c", "pkg"),
        (b"from pkg import _C", "pkg"),
        (b"import _C", "."),
        (b"import torch._C\nfrom ._Cache import x", "."),
    ],
)
def test_a_module_goes_into_the_package_that_imports_it(code, package):
    assert layout.importing_package("_C", {"pkg/__init__.py": code}) == PurePosixPath(package)


def test_presets_of_the_users_stay(tmp_path):
    path = tmp_path / "CMakeUserPresets.json"
    path.write_text('{"version": 6, "configurePresets": [{"name": "café"}]}', "utf-16")
    for _ in range(2):
        presets.add(tmp_path, "kit", Path("/$x/toolchain.cmake"), {"PATH": [Path("/tools")]})
    written = json.loads(path.read_bytes())
    assert written["version"] == 6
    assert [each["name"] for each in written["configurePresets"]] == ["café", "kit", "kit-debug"]
    assert written["configurePresets"][1]["toolchainFile"] == "/${dollar}x/toolchain.cmake"


@pytest.mark.parametrize("text", ["{", "[]", '{"version": 3, "buildPresets": [1]}'])
def test_a_broken_presets_file_is_left_alone(tmp_path, text):
    path = write_files(tmp_path, {"CMakeUserPresets.json": text}) / "CMakeUserPresets.json"
    with pytest.raises(TorchweldError):
        presets.add(tmp_path, "kit", Path("toolchain.cmake"), {})
    assert path.read_text() == text


def test_paths_stay_text_in_a_toolchain_file():
    assert toolchain_file.quoted([Path('/a "${b}"'), "c"]) == r'"/a \"\${b}\";c"'


def test_a_property_sheet(tmp_path):
    root = write_files(tmp_path / "R&D; $(x)", {"lib/torch_cpu.lib": "", "lib/torch_cpu.dll": ""})
    torch = Torch(root, Platform.WINDOWS, "2.13.0", None, True, root / "include", cxx_standard=20)
    kit = Kit(Platform.WINDOWS, torch, PYTHON, msvc=Msvc(Path("/14.44.1"), Path("/sdk"), "10"))
    kept = keep_flags.Kept([Path("/ops.lib")], ["/INCLUDE:__imp_version"], [Path("/ops.dll")])
    sheet = ElementTree.fromstring(props.text(kit, kept))
    assert sheet.findtext(".//{*}LanguageStandard") == "stdcpp20"
    assert sheet.findtext(".//{*}RuntimeLibrary") == "MultiThreadedDLL"
    assert "/INCLUDE:__imp_version" in sheet.findtext(".//{*}Link/{*}AdditionalOptions")
    ops, core, inherited = sheet.findtext(".//{*}AdditionalDependencies").split(";")
    assert ops.endswith("ops.lib") and inherited == "%(AdditionalDependencies)"
    assert core.endswith("R&D%3B %24(x)\\lib\\torch_cpu.lib")
    assert len(sheet.findall(".//{*}ReferenceCopyLocalPaths")) == 2


@pytest.mark.parametrize("torch_first", [True, False])
def test_a_projects_own_pybind11_keeps_its_place_in_the_search(tmp_path, torch_first):
    write_files(tmp_path, {"torch/include/pybind11/a.h": "", "own/pybind11/a.h": "", "x/x.h": ""})
    ours, theirs, other = (tmp_path / name for name in ("torch/include", "own", "x"))
    torch = Torch(ours.parent, Platform.WINDOWS, "2.13.0", None, True, ours)
    kit = Kit(Platform.WINDOWS, torch, PYTHON, msvc=Msvc(Path("/14.44.1"), Path("/sdk"), "10"))
    folders = [ours, theirs, other] if torch_first else [theirs, ours, other]
    variables = {"INCLUDES": shell.join(f"-external:I{each}" for each in folders)}
    step = Step("CXX_COMPILER__a", [tmp_path / "a.obj"], [tmp_path / "a.c"], [], [], variables)
    job = compiling.job_of(step, tmp_path, BuildContext(kit, tmp_path), None)
    searched = [*job.include_dirs, *job.system_dirs]
    assert (searched.index(ours) < searched.index(theirs)) == torch_first
    assert other in job.include_dirs and job.language == "c++"


def test_the_toolchain_file_of_stored_presets_finds_its_emulator():
    from torchweld.build.cmake import emulator

    assert emulator.SEARCH_VARIABLE == "TORCHWELD_DLL_PATH"
