"""The doctor on made-up machines, each with one thing wrong."""

import os
import struct
from dataclasses import replace

import pytest
from fake_machine import FakeMachine
from support import write_files

from torchweld.base.findings import as_text
from torchweld.diagnose.doctor import Environment, examine
from torchweld.kit.model import KitRequest, Python

pytestmark = pytest.mark.usefixtures("empty_cache")

GIB = 1 << 30
SITE = "env/lib/python3.11/site-packages"


def dll(*needs, toolset=44, machine=0x8664):
    """A DLL with one section, which holds only its table of imports."""
    table = 20 * (len(needs) + 1)
    names = b"".join(name.encode().ljust(32, b"\0") for name in needs)
    rows = b"".join(struct.pack("<12xI4x", 0x1000 + table + 32 * n) for n in range(len(needs)))
    section = rows.ljust(table, b"\0") + names
    optional = struct.pack("<HBB116xI116x", 0x20B, 14, toolset, 0x1000)
    header = struct.pack("<2s58xI4sHH12xHH", b"MZ", 64, b"PE", machine, 1, len(optional), 0x2000)
    header += optional + struct.pack("<8sIIII16x", b".rdata", 0, 0x1000, len(section), 512)
    return header.ljust(512, b"\0") + section


def package(name, files):
    record = "".join(f"{each},,\r\n" for each in files)
    return {
        f"{SITE}/{at}": data for at, data in {**files, f"{name}-1.dist-info/RECORD": record}.items()
    }


@pytest.fixture
def windows(tmp_path):
    fake = FakeMachine(tmp_path, "windows").sdk().studio("VS", "17.14", "14.44.35207")
    fake.program("usr/bin/ninja.exe").set(SystemRoot="{}/Windows", LOCALAPPDATA="{}/Local")
    return fake.files(
        {
            "env/python.exe": dll(),
            "env/include/Python.h": "",
            "env/libs/python311.lib": "",
            "Windows/System32/msvcp140.dll": dll(),
            f"{SITE}/torch/lib/c10.dll": dll("KERNEL32.dll", "MSVCP140.dll", toolset=42),
            f"{SITE}/torch/lib/libiomp5md.dll": dll(),
            f"{SITE}/torch/lib/torch_python.dll": dll("c10.dll") + b"\0sm_75 sm_86 sm_90\0",
        }
    )


def visit(fake, cuda=None, memory=16 * GIB, **request):
    env = fake.root / "env"
    python = Python(
        fake.host, "3.11", env / "python.exe", env / "include", env / "libs", (fake.site,)
    )
    torch = replace(fake.torch(cuda), cxx_standard=17 if cuda == "11.8" else 20)
    # Far shorter than a test's folder.
    machine = replace(fake.machine, downloads=type(env)(env.anchor, "tw", "downloads"))
    machine = replace(machine, **fake.fields)
    environment = Environment(
        machine, KitRequest(**request), fake.host, python, torch, memory, 2 * GIB
    )
    rows, findings = examine(environment)
    return rows, [each for each in findings if each.id != "disk-full"]


def remove(fake, name):
    (fake.root / name).unlink()


OLD_RUNTIME = dll(toolset=29)
# The id, its severity, what was done to a sound machine, and torch's CUDA.
FAULTS = [
    (
        "msvc-not-installed",
        "error",
        lambda m: remove(m, "VS/VC/Tools/MSVC/14.44.35207/include/vcruntime.h"),
        None,
    ),
    ("msvc-env-not-activated", "note", lambda m: m.set(DISTUTILS_USE_SDK=1), None),
    ("distutils-use-sdk-unset", "note", lambda m: m.set(VSCMD_ARG_TGT_ARCH="x64"), None),
    ("x86-toolchain", "error", lambda m: m.files({"env/python.exe": dll(machine=0x14C)}), None),
    ("mingw-toolchain", "note", lambda m: m.set(CXX="g++"), None),
    ("msvc-too-new-for-cuda", "error", lambda m: m.cuda("11.8").gpu("8.6"), "11.8"),
    ("cuda-version-mismatch", "warning", lambda m: m.cuda("13.0").gpu("8.6"), "12.8"),
    ("cuda-version-mismatch", "warning", lambda m: m.cuda("13.0").gpu("8.6", "551.2"), "13.0"),
    ("cuda-toolkit-not-found", "warning", lambda m: m.gpu("8.6"), "12.8"),
    ("cuda-toolkit-not-found", "error", lambda m: m.gpu("8.6"), "11.8"),
    ("cpu-only-torch", "warning", lambda m: m.gpu("8.6"), None),
    ("gpu-arch-unsupported", "warning", lambda m: m.cuda("12.8").gpu("12.0"), "12.8"),
    (
        "gpu-arch-unsupported",
        "error",
        lambda m: m.cuda("13.0").set(TORCH_CUDA_ARCH_LIST="6.1"),
        "13.0",
    ),
    ("no-gpu-visible-at-build", "note", lambda m: m.cuda("12.8"), "12.8"),
    ("ninja-not-found", "note", lambda m: remove(m, "usr/bin/ninja.exe"), None),
    ("python-dev-files-missing", "warning", lambda m: remove(m, "env/libs/python311.lib"), None),
    ("path-too-long", "warning", lambda m: m.having(downloads=m.root / ("x" * 90) / "d"), None),
    (
        "path-too-long",
        "warning",
        lambda m: m.files({f"{SITE}/torch-2.dist-info/RECORD": f"torch/include/{'x' * 230}.h,,"}),
        None,
    ),
    ("compiler-out-of-memory", "warning", lambda m: m.set(MAX_JOBS=32), None),
    ("cxx-standard-too-old", "warning", lambda m: m.set(CL="/W3 /std:c++17"), None),
    ("gcc-flags-passed-to-msvc", "warning", lambda m: m.set(CL="-fopenmp"), None),
    ("msvc-runtime-mix", "warning", lambda m: m.set(_CL_="/MDd"), None),
    (
        "libomp-dll-missing",
        "error",
        lambda m: m.files({f"{SITE}/torch/lib/fbgemm.dll": dll("libomp140.x86_64.dll")}),
        None,
    ),
    ("vc-runtime-needed", "error", lambda m: remove(m, "Windows/System32/msvcp140.dll"), None),
    (
        "vc-runtime-too-old",
        "error",
        lambda m: m.files({"Windows/System32/msvcp140.dll": OLD_RUNTIME}),
        None,
    ),
    ("vc-runtime-too-old", "error", lambda m: m.files({"env/msvcp140.dll": OLD_RUNTIME}), None),
    (
        "vc-runtime-too-old",
        "warning",
        lambda m: m.files(package("PyQt5", {"PyQt5/bin/MSVCP140.dll": OLD_RUNTIME})),
        None,
    ),
    (
        "wrong-binary-format",
        "error",
        lambda m: m.files({f"{SITE}/torch/lib/shm.dll": dll()[:200]}),
        None,
    ),
    (
        "built-for-other-python",
        "error",
        lambda m: m.files({f"{SITE}/torch/_C.cp312-win_amd64.pyd": ""}),
        None,
    ),
    (
        "torch-libs-not-on-loader-path",
        "warning",
        lambda m: m.files({"libtorch/c10.dll": ""}).on_path("libtorch"),
        None,
    ),
    (
        "duplicate-openmp-runtime",
        "warning",
        lambda m: m.files({"env/Library/bin/libiomp5md.dll": ""}),
        None,
    ),
    (
        "duplicate-openmp-runtime",
        "warning",
        lambda m: m.files(package("faiss", {"faiss.libs/libomp140.x86_64-1a2b.dll": ""})),
        None,
    ),
    (
        "stale-jit-lock",
        "warning",
        lambda m: m.files({"Local/torch_extensions/torch_extensions/Cache/py311_cpu/op/lock": ""}),
        None,
    ),
    (
        "torch-damaged",
        "warning",
        lambda m: m.files({f"{SITE}/torch-2.dist-info/RECORD": "torch/__init__.py,sha256=x,9\r\n"}),
        None,
    ),
    ("cmake-torch-not-found", "note", lambda m: m.set(Torch_DIR="{}/env"), None),
    (
        "nvtx-not-found",
        "note",
        lambda m: (
            m.cuda("12.8")
            .gpu("8.6")
            .files(
                {f"{SITE}/torch/share/cmake/Caffe2/public/cuda.cmake": "Failed to find nvToolsExt"}
            )
        ),
        "12.8",
    ),
]


@pytest.mark.parametrize(
    ("cause", "severity", "damage", "cuda"), FAULTS, ids=[f[0] for f in FAULTS]
)
def test_each_fault_gives_its_finding_and_no_other(windows, cause, severity, damage, cuda):
    damage(windows)
    findings = visit(windows, cuda)[1]
    assert [(each.id, each.severity) for each in findings] == [(cause, severity)], list(
        map(as_text, findings)
    )
    assert findings[0].fix


def test_a_sound_machine_has_no_findings_and_its_table_says_why_others_lost(windows):
    windows.studio("Next", "18.0", "14.50.35717").cuda("12.8").cuda("13.0").gpu("8.6")
    rows, findings = visit(windows, "12.8")
    assert {each.severity for each in findings} == {"note"}
    assert [row[:3] for row in rows] == [
        ("compiler", "used", "clang 22"),
        ("MSVC", "used", "MSVC 14.44.35207"),
        ("MSVC", "passed over", "MSVC 14.50.35717"),
        ("SDK", "used", "10.0.26100.0"),
        ("CUDA", "used", "CUDA 12.8"),
        ("CUDA", "passed over", "CUDA 13.0"),
        ("GPU", "found", "NVIDIA Made-up 1000"),
        ("GPU code", "used", "8.6+PTX"),
    ]
    assert "_MSC_VER >= 1950" in rows[2].detail


def test_the_lock_of_a_running_build_is_not_stale(windows):
    write_files(windows.root, {"jit/op/lock": ""})
    windows.set(TORCH_EXTENSIONS_DIR="{}/jit")
    with open(windows.root / "jit/op/lock"):
        assert visit(windows)[1] == []
    assert [each.id for each in visit(windows)[1]] == ["stale-jit-lock"]


@pytest.mark.skipif(os.name == "nt", reason="needs Linux paths")
def test_linux_faults(tmp_path):
    fake = FakeMachine(tmp_path, "linux").gcc("15.1.0").cuda("12.4").gpu("8.6")
    fake.program("usr/bin/ninja").files({"env/include/Python.h": "", f"{SITE}/torch/lib/x": ""})
    fake.set(CXXFLAGS="-O2 -D_GLIBCXX_USE_CXX11_ABI=0")
    findings = visit(fake, "12.4")[1]
    assert [each.id for each in findings] == ["cxx11-abi-mismatch", "gcc-too-new-for-cuda"]
