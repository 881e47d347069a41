"""From no MSVC to an imported CUDA extension, with Microsoft's packages served from loopback."""

import json
import os
import shutil
import zipfile
from pathlib import Path

import pytest
from microsoft import packages_of, serving
from portable_python import PortablePython
from support import lacking, pyproject, torchweld, torchweld_json, write_files

from torchweld.base import cache, files
from torchweld.kit import conda
from torchweld.kit.cuda import fetch
from torchweld.kit.machine import Machine
from torchweld.kit.msvc import discovery
from torchweld.target.platform import Platform

pytestmark = [
    pytest.mark.usefixtures("msvc", "wine"),
    pytest.mark.skipif(os.name == "nt", reason="the machine is put together under Wine"),
]

NEWEST_CUDA = "13.5"
KERNELS = {
    "pyproject.toml": pyproject({"kernels": {"sources": ["kernel.cu", "module.cpp"]}}),
    "kernel.cu": """
        #include <cuda/std/limits>
        __global__ void fill(int* x) { *x = cuda::std::numeric_limits<int>::max(); }
        extern "C" void launch(int* x) { fill<<<1, 1>>>(x); }
        extern "C" int release() { return CUDART_VERSION; }
    """,
    "module.cpp": """
        #include <Python.h>
        #include <cuda/std/limits>
        extern "C" int release();
        static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "kernels"};
        PyMODINIT_FUNC PyInit_kernels() {
          PyObject* module = PyModule_Create(&definition);
          PyModule_AddIntConstant(module, "release", release());
          return module;
        }
    """,
}
OPTIONS = ("--platform", "windows", "--torch", "2.13.0+cpu", "--cuda-architectures", "8.6")
SHOWN = "import kernels; print('CUDA', kernels.release)"


@pytest.fixture(scope="module")
def real(msvc):
    return discovery.installed(Machine.current(), 20, uses_clang=True)[0].value


@pytest.fixture(scope="module")
def microsoft(real, tmp_path_factory):
    if not (shutil.which("msibuild") and shutil.which("gcab")):
        lacking("msitools and gcab are not installed")
    runtime = conda.prefix(["vc14_runtime", "ucrt"], Platform.WINDOWS)
    libraries = [*runtime.glob("msvcp140*.dll"), *runtime.glob("vcruntime140*.dll")]
    with serving() as server:
        server.publish(*packages_of(real, libraries, tmp_path_factory.mktemp("packages")))
        yield server


@pytest.mark.parametrize(
    ("cuda", "compiler"),
    [(NEWEST_CUDA, "msvc"), pytest.param("13.0", "clang", marks=pytest.mark.slow)],
)
def test_a_tree_without_vcvars_serves_nvcc(real, tmp_path, cuda, compiler):
    tree = tmp_path / "portable msvc"
    (tree / "VC/Tools/MSVC").mkdir(parents=True)
    files.link(real.toolset_dir, tree / "VC/Tools/MSVC" / real.version)
    files.link(real.sdk_dir.parent, tree / "Windows Kits")
    project = write_files(tmp_path / "project", KERNELS)
    options = (*OPTIONS, "--cuda", cuda, "--compiler", compiler, "-o", project / "dist")
    report = torchweld_json("build", project, *options, env={"TORCHWELD_MSVC_ROOT": str(tree)})
    done = torchweld("run", "--with", report["artifacts"][0]["path"], "--", "python", "-c", SHOWN)
    assert done.stdout.strip() == f"CUDA 130{cuda[-1]}0"
    assert os.listdir(tree / "VC") == ["Tools"]


@pytest.mark.slow
def test_from_an_empty_cache_on_linux(microsoft, tmp_path):
    env = {"TORCHWELD_MSVC_ROOT": "", "TORCHWELD_MSVC_CHANNEL": microsoft.channel}
    env |= {"TORCHWELD_CACHE": str(tmp_path / "cache"), "NO_PROXY": "127.0.0.1"}
    project = write_files(tmp_path / "project", KERNELS)
    options = (*OPTIONS, "--cuda", "13.0", "--accept-msvc-license", "-o", project / "dist")
    wheel = torchweld_json("build", project, *options, env=env)["artifacts"][0]["path"]
    done = torchweld("run", "--with", wheel, "--", "python", "-c", SHOWN, env=env)
    assert done.stdout.strip() == "CUDA 13000"

    table = {"kind": "executable", "sources": ["main.cpp"]}
    main = '#include <c10/util/Exception.h>\n#include <iostream>\nint main() { std::cout << "hi"; }'
    write_files(program := tmp_path / "program", {"pyproject.toml": pyproject({"hello": table}), "main.cpp": main})  # fmt: skip
    report = torchweld_json("build", program, *OPTIONS[:4], "-o", program / "dist", env=env)
    assert Path(report["artifacts"][0]["path"]).with_name("msvcp140.dll").is_file()


@pytest.mark.slow
def test_from_no_msvc_on_an_embedded_windows_python(microsoft, tmp_path):
    portable = PortablePython(tmp_path).share_downloads()
    # uv cannot fetch under Wine 8 either.
    toolkit = fetch.toolkit(NEWEST_CUDA, Platform.WINDOWS).path.parents[1]
    (folder := portable.cache / cache.downloads_dir().name / "cuda").mkdir()
    files.link(toolkit, folder / toolkit.name)
    project = write_files(tmp_path / "project", KERNELS)
    options = ("--torch", portable.site / "torch", "--cuda", NEWEST_CUDA, *OPTIONS[-2:])
    bare = {"TORCHWELD_MSVC_ROOT": "", "TORCHWELD_MSVC_CHANNEL": microsoft.channel}
    printed = portable.torchweld("build", project, *options, "--accept-msvc-license", "--json", "-o", project / "dist", **bare)  # fmt: skip
    wheel = json.loads(printed[printed.index("{\n") :])["artifacts"][0]["path"]
    with zipfile.ZipFile(portable.runner.local(wheel)) as archive:
        archive.extractall(portable.site)
    assert portable.run("-c", SHOWN).strip() == f"CUDA 130{NEWEST_CUDA[-1]}0"
