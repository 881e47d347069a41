"""Broken machines, each of which ends in a working choice or in the right finding."""

import os
from dataclasses import dataclass, field

import pytest
from fake_machine import MATH_HEADERS, FakeMachine

from torchweld.base.findings import TorchweldError, UsageError, as_text
from torchweld.kit import compilers, msvc, shell, sysroot
from torchweld.kit.candidates import DOWNLOADED, Candidate
from torchweld.kit.cuda import fetch, installed_toolkits, toolkit
from torchweld.kit.model import Gcc, KitRequest
from torchweld.kit.runner import Wine
from torchweld.target.platform import Platform

pytestmark = pytest.mark.usefixtures("empty_cache")

OLD, NEW, NEXT = "14.39.33519", "14.44.35207", "14.50.35717"


@dataclass
class Case:
    host: str
    install: object
    # Given for a build that needs CUDA: torch's release, or "cpu".
    cuda: str | None = None
    torch: str = "2.8.0"
    platform: str | None = None
    request: dict = field(default_factory=dict)
    # The versions of the host compiler and the toolkit, or the id of the error.
    chosen: tuple = ()
    error: str | None = None
    notes: tuple = ()
    says: str = ""
    fetches: tuple = ()


def studio(machine, *toolsets, **options):
    return machine.sdk().studio("Outils d'été", "17.14.1", *toolsets or [NEW], **options)


CASES = {
    "nothing installed": Case(
        "windows", lambda m: m, error="msvc-not-installed", says="--accept-msvc-license"
    ),
    "nothing installed, so CUDA is not fetched in vain": Case(
        "windows", lambda m: m, cuda="12.8", error="msvc-not-installed"
    ),
    "Visual Studio without the C++ workload": Case(
        "windows", lambda m: m.sdk().studio("VS", "17.9"), error="msvc-not-installed"
    ),
    "a toolset without an SDK": Case(
        "windows",
        lambda m: m.studio("VS", "17.14", NEW).sdk(libraries=False),
        error="msvc-not-installed",
        says="lacks ucrt/x64/ucrt.lib",
    ),
    "only x86 tools": Case("windows", lambda m: studio(m, arch="x86"), error="x86-toolchain"),
    "only Visual Studio 2017": Case(
        "windows", lambda m: studio(m, "14.16.27023"), error="compiler-too-old"
    ),
    "versions are ordered as numbers": Case(
        "windows", lambda m: studio(m, "14.9.1", NEW, OLD), chosen=(NEW,)
    ),
    "a release comes before a preview": Case(
        "windows", lambda m: studio(m.studio("P", "18.0", NEXT, preview=True)), chosen=(NEW,)
    ),
    "a half-removed newer toolset": Case(
        "windows",
        lambda m: studio(m, OLD).files({f"Outils d'été/VC/Tools/MSVC/{NEW}/bin/left.dll": ""}),
        chosen=(OLD,),
        notes=("msvc-not-installed",),
        says="has no headers",
    ),
    "vswhere prints nonsense": Case(
        "windows",
        lambda m: (
            m.sdk()
            .program("usr/bin/vswhere.exe", {"-all": "Error 0x80040154"})
            .tree("Program Files/Microsoft Visual Studio/2022/Community", NEW)
        ),
        chosen=(NEW,),
    ),
    "a portable tree on PATH": Case(
        "windows",
        lambda m: m.tree("p", NEW).sdk(tree="p").on_path(f"p/VC/Tools/MSVC/{NEW}/bin/Hostx64/x64"),
        chosen=(NEW,),
    ),
    "an x86 prompt keeps its toolset": Case(
        "windows",
        lambda m: studio(m, OLD, NEW).set(
            VSCMD_ARG_TGT_ARCH="x86", VCToolsInstallDir=f"{{}}/Outils d'été/VC/Tools/MSVC/{OLD}/"
        ),
        chosen=(OLD,),
        notes=("x86-toolchain",),
    ),
    "CC is MinGW": Case(
        "windows",
        lambda m: studio(m).set(CC=r'"C:\My Tools\bin\gcc.exe"', CXX="g++"),
        chosen=(NEW,),
        notes=("mingw-toolchain",),
    ),
    "a launcher that is not installed": Case(
        "windows",
        lambda m: (
            studio(m)
            .program("usr/bin/ccache.exe")
            .set(CMAKE_CXX_COMPILER_LAUNCHER="sccache", CMAKE_C_COMPILER_LAUNCHER="ccache")
        ),
        chosen=(NEW,),
        notes=("launcher-not-found",),
        says="sccache",
    ),
    "TORCHWELD_MSVC_ROOT comes first": Case(
        "windows",
        lambda m: studio(m).tree("mine", OLD).set(TORCHWELD_MSVC_ROOT='"{}/mine"'),
        chosen=(OLD,),
    ),
    "TORCHWELD_MSVC_ROOT is mistyped": Case(
        "windows",
        lambda m: studio(m).set(TORCHWELD_MSVC_ROOT="{}/nowhere"),
        chosen=(NEW,),
        notes=("msvc-not-installed",),
        says="TORCHWELD_MSVC_ROOT",
    ),
    "a library that wants a newer clang": Case(
        "windows", lambda m: studio(m, clang=99), error="msvc-too-new-for-clang"
    ),
    "which cl.exe can still use": Case(
        "windows", lambda m: studio(m, clang=99), request={"compiler": "msvc"}, chosen=(NEW,)
    ),
    "headers but no cl.exe for --compiler msvc": Case(
        "windows",
        lambda m: studio(m, cl=False),
        request={"compiler": "msvc"},
        error="msvc-not-installed",
        says="has no x64 cl.exe",
    ),
    "only the older toolset suits the toolkit": Case(
        "windows",
        lambda m: studio(m, OLD, NEW).cuda("12.1"),
        cuda="12.1",
        chosen=(OLD, "12.1"),
        notes=("msvc-too-new-for-cuda",),
        says="_MSC_VER >= 1940",
    ),
    "Visual Studio 2026 beside 2022": Case(
        "windows",
        lambda m: studio(m.studio("18", "18.0", NEXT)).cuda("13.0"),
        cuda="13.0",
        chosen=(NEW, "13.0"),
        notes=("msvc-too-new-for-cuda",),
    ),
    "no toolset suits the toolkit": Case(
        "windows", lambda m: studio(m).cuda("11.8"), cuda="11.8", error="msvc-too-new-for-cuda"
    ),
    "NVIDIA's gate was edited away, but Microsoft's stands": Case(
        "windows",
        lambda m: (
            studio(m)
            .cuda("12.1", "c")
            .set(CUDA_PATH="{}/c")
            .files({"c/include/crt/host_config.h": ""})
        ),
        cuda="12.1",
        error="msvc-too-new-for-cuda",
        says="yvals_core.h",
    ),
    "CUDA_PATH names the last one installed": Case(
        "windows",
        lambda m: studio(m).cuda("12.8").cuda("13.0", "c").set(CUDA_PATH="{}/c"),
        cuda="12.8",
        chosen=(NEW, "12.8"),
        notes=("cuda-version-mismatch",),
    ),
    "a near release that the toolset refuses gives way to a fetched one": Case(
        "windows",
        lambda m: studio(m).cuda("12.1"),
        cuda="12.8",
        chosen=(NEW, "12.8"),
        notes=("msvc-too-new-for-cuda",),
        fetches=("12.8",),
    ),
    "a cross build ignores Linux's toolkit and gcc": Case(
        "linux",
        lambda m: (
            m.tree("t", NEW)
            .sdk(tree="t")
            .cuda("13.0", "c")
            .set(TORCHWELD_MSVC_ROOT="{}/t", CUDA_HOME="{}/c", CC="gcc")
        ),
        platform="windows",
        cuda="cpu",
        chosen=(NEW, "13.0"),
        fetches=("13.0",),
    ),
    "an earlier download, and one that was killed": Case(
        "linux",
        lambda m: (
            m.tree("cache/downloads/msvc/14.39-1", OLD)
            .sdk(tree="cache/downloads/msvc/14.39-1")
            .tree("cache/downloads/msvc/14.44-1.partial", NEW)
        ),
        platform="windows",
        chosen=(OLD,),
    ),
    "no g++": Case("linux", lambda m: m, error="gcc-not-installed"),
    "CXX is clang behind a missing ccache": Case(
        "linux",
        lambda m: m.gcc("12.2.0").program("usr/bin/clang++").set(CXX="ccache clang++"),
        chosen=("12.2.0",),
        notes=("launcher-not-found",),
    ),
    "CXX has flags": Case(
        "linux",
        lambda m: m.gcc("12.2.0").gcc("11.3.0", "g++-11").set(CXX="g++-11 -m64"),
        chosen=("11.3.0",),
    ),
    "the default g++ is too old for C++20": Case(
        "linux",
        lambda m: m.gcc("9.4.0").gcc("11.3.0", "g++-11"),
        torch="2.13.0",
        chosen=("11.3.0",),
        notes=("compiler-too-old",),
    ),
    "only an older g++ suits the toolkit": Case(
        "linux",
        lambda m: m.gcc("14.2.0").gcc("13.3.0", "g++-13").gcc("9.5.0", "g++-9").cuda("12.4"),
        cuda="12.4",
        chosen=("13.3.0", "12.4"),
        notes=("gcc-too-new-for-cuda",),
    ),
    "no g++ suits the toolkit, so one is fetched": Case(
        "linux",
        lambda m: m.gcc("15.1.0").cuda("12.4"),
        cuda="12.4",
        chosen=("13", "12.4"),
        notes=("gcc-too-new-for-cuda",),
    ),
    "CUDA_HOME has only the runtime": Case(
        "linux",
        lambda m: (
            m.gcc("12.2.0").cuda("12.8", "rt", nvcc=False).cuda("12.8").set(CUDA_HOME="{}/rt")
        ),
        cuda="12.8",
        chosen=("12.2.0", "12.8"),
        notes=("cuda-toolkit-not-found",),
        says="has no nvcc",
    ),
    "an older minor release comes before a newer": Case(
        "linux",
        lambda m: m.gcc("12.2.0").cuda("12.8").cuda("12.4"),
        cuda="12.6",
        chosen=("12.2.0", "12.4"),
        notes=("cuda-version-mismatch", "cuda-version-mismatch"),
    ),
    "--cuda insists on its release": Case(
        "linux",
        lambda m: m.gcc("12.2.0").cuda("12.4"),
        cuda="12.6",
        request={"cuda": "12.6"},
        chosen=("12.2.0", "12.6"),
        notes=("cuda-version-mismatch",),
        fetches=("12.6",),
    ),
    "a near release that was fetched for another torch": Case(
        "linux",
        lambda m: m.gcc("12.2.0").cuda("12.4", "cache/downloads/cuda/linux-12.4/nvidia/cu12"),
        cuda="12.8",
        chosen=("12.2.0", "12.8"),
        fetches=("12.8",),
    ),
    "the wrong major release": Case(
        "linux",
        lambda m: m.gcc("12.2.0").cuda("12.8"),
        cuda="13.0",
        chosen=("12.2.0", "13.0"),
        notes=("cuda-version-mismatch",),
        fetches=("13.0",),
    ),
    "the wrong release, and the right one cannot be fetched": Case(
        "linux", lambda m: m.gcc("11.3.0").cuda("12.8"), cuda="11.8", error="cuda-version-mismatch"
    ),
    "no toolkit, and it cannot be fetched": Case(
        "linux", lambda m: m.gcc("11.3.0"), cuda="11.8", error="cuda-toolkit-not-found"
    ),
    "pip mixed a new nvcc with torch's runtime": Case(
        "linux",
        lambda m: (
            m.gcc("12.2.0")
            .cuda("13.0", m.site / "nvidia/cu13", layout="wheels")
            .files({m.site / "nvidia_nvvm-13.2.51.dist-info/RECORD": ""})
        ),
        cuda="13.0",
        chosen=("12.2.0", "13.0"),
        notes=("cuda-version-mismatch",),
        says="nvidia_nvvm-13.2.51",
        fetches=("13.0",),
    ),
    "a conda toolkit in an environment that is not activated": Case(
        "linux",
        lambda m: m.gcc("12.2.0").cuda("12.6", "env", layout="conda"),
        cuda="12.6",
        chosen=("12.2.0", "12.6"),
    ),
    "nvcc on PATH is a script": Case(
        "linux",
        lambda m: (
            m.gcc("12.2.0")
            .cuda("12.6", "far/away")
            .files({"usr/bin/nvcc": f'#!/bin/sh\nexec {m.root}/far/away/bin/nvcc "$@"\n'})
        ),
        cuda="12.6",
        chosen=("12.2.0", "12.6"),
    ),
    "a CPU torch takes the toolkit that is there": Case(
        "linux", lambda m: m.gcc("12.2.0").cuda("12.4"), cuda="cpu", chosen=("12.2.0", "12.4")
    ),
    "an nvcc that does not run": Case(
        "linux",
        lambda m: m.gcc("12.2.0").cuda("12.4").program("usr/local/cuda-12.4/bin/nvcc"),
        cuda="12.4",
        error="cuda-toolkit-not-found",
        says="does not run",
    ),
}


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_machine(case, tmp_path, monkeypatch):
    if case.host == "linux" and os.name == "nt":
        pytest.skip("a Linux PATH cannot hold Windows paths")
    fake = case.install(FakeMachine(tmp_path, case.host))
    fetched = []

    def fetch_toolkit(version, platform):
        fetched.append(version)
        fake.cuda(version, "fetched", target=platform.value)
        return toolkit.inspect(tmp_path / "fetched", platform, "a download")

    def fetch_gcc(platform, glibc, newest):
        found = Gcc(tmp_path / "g++", tmp_path / "gcc", str(newest), tmp_path)
        return Candidate(found, f"g++ {newest}", found.cxx, DOWNLOADED)

    monkeypatch.setattr(fetch, "toolkit", fetch_toolkit)
    monkeypatch.setattr(sysroot, "gcc", fetch_gcc)
    torch = fake.torch(None if case.cuda == "cpu" else case.cuda, case.torch, case.platform)
    request = KitRequest(cuda_architectures="8.6", **case.request)
    try:
        chosen = compilers.choose(request, torch, needs_cuda=bool(case.cuda), machine=fake.machine)
    except TorchweldError as error:
        findings = error.findings
        assert [each.id for each in findings] == [case.error]
    else:
        findings = chosen.findings
        parts = filter(None, (chosen.msvc, chosen.gcc, chosen.cuda))
        assert tuple(each.version for each in parts) == case.chosen
        assert tuple(each.id for each in findings) == case.notes
        assert all(each.severity != "error" for each in findings)
    assert case.says in "\n".join(map(as_text, findings))
    assert all(each.fix for each in findings)
    assert tuple(fetched) == case.fetches


def choose(fake, cuda=None, **request):
    return compilers.choose(
        KitRequest(**request), fake.torch(cuda), needs_cuda=bool(cuda), machine=fake.machine
    )


def test_the_newest_complete_sdk_is_used_unless_a_prompt_names_one(tmp_path):
    fake = studio(FakeMachine(tmp_path, "windows"))
    fake.sdk("10.0.19041.0").sdk("10.0.28000.0", libraries=False)
    assert choose(fake).msvc.sdk_version == "10.0.26100.0"
    assert choose(fake.set(WindowsSDKVersion="10.0.19041.0\\")).msvc.sdk_version == "10.0.19041.0"


def test_a_portable_tree_keeps_its_own_sdk(tmp_path):
    fake = FakeMachine(tmp_path, "windows").sdk().tree("t", NEW).sdk("10.0.19041.0", tree="t")
    chosen = choose(fake.set(TORCHWELD_MSVC_ROOT="{}/t")).msvc
    assert chosen.sdk_dir == tmp_path / "t/Windows Kits/10"


@pytest.mark.parametrize("cuda", ["12.8", "twelve"])
def test_a_cuda_option_that_cannot_go_with_torch_is_wrong_usage(tmp_path, cuda):
    fake = FakeMachine(tmp_path, "windows")
    with pytest.raises(UsageError, match=cuda):
        compilers.needs_of(KitRequest(cuda=cuda), fake.torch("13.0"), needs_cuda=True)


def test_misleading_variables_are_named_for_other_build_systems(tmp_path):
    fake = FakeMachine(tmp_path, "windows").set(CC="gcc", CXX="cl", VSCMD_ARG_TGT_ARCH="x86")
    names = shell.misleading(Platform.WINDOWS, fake.machine)
    assert {"CC", "LIB"} <= names and "CXX" not in names


@pytest.mark.skipif(os.name == "nt", reason="needs Linux paths")
class TestOnLinux:
    def test_the_prompt_is_spelt_for_wine(self, tmp_path):
        chosen = choose(studio(FakeMachine(tmp_path, "windows"))).msvc
        wine = Wine(tmp_path / "wine")
        variables = msvc.environment(chosen, wine)
        assert tuple(map(wine.local, variables["INCLUDE"].split(";"))) == chosen.include_dirs
        assert tuple(map(wine.local, variables["LIB"].split(";"))) == chosen.lib_dirs
        assert variables["VCTOOLSINSTALLDIR"].endswith(f"\\MSVC\\{NEW}\\")

    @pytest.mark.parametrize("layout", ["installer", "wheels", "conda"])
    def test_each_layout_gives_a_cuda_home(self, tmp_path, layout):
        fake = FakeMachine(tmp_path, "linux").gcc("12.2.0").cuda("13.0", "c", layout=layout)
        cuda = choose(fake.set(CUDA_HOME="{}/c"), "13.0").cuda
        for name in ("bin/nvcc", "include/crt/host_config.h", "lib64/libcudart.so"):
            assert (cuda.root / name).is_file()
        assert (cuda.root == tmp_path / "c") == (layout == "installer")

    def test_torchs_own_wheels_supply_the_libraries_that_a_toolkit_lacks(self, tmp_path):
        fake = FakeMachine(tmp_path, "linux").gcc("12.2.0").cuda("12.8", math=False)
        fake.files({fake.site / f"nvidia/{name}/include/{name}": "" for name in MATH_HEADERS})
        fake.files({fake.site / "nvidia/cublas/lib/libcublas.so.12": ""})
        fake.files({fake.site / "nvidia/runtime/include/cuda_runtime_api.h": "torch's"})
        cuda = choose(fake, "12.8").cuda
        assert all((cuda.include_dirs[0] / name).is_file() for name in MATH_HEADERS)
        assert (cuda.lib_dirs[0] / "libcublas.so").is_file()
        assert "CUDART_VERSION" in (cuda.root / "include/cuda_runtime_api.h").read_text()

    def test_a_toolkit_that_is_found_in_several_ways_is_listed_once(self, tmp_path):
        fake = FakeMachine(tmp_path, "linux").cuda("12.8").on_path("usr/local/cuda/bin")
        (tmp_path / "usr/local/cuda").symlink_to("cuda-12.8")
        found = installed_toolkits(Platform.LINUX, fake.set(CUDA_HOME="{}/usr/local/cuda").machine)
        assert [(each.name, each.origin) for each in found] == [("CUDA 12.8", "CUDA_HOME")]
