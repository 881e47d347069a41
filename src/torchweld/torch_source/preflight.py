"""Find the tools and check the machine before CMake runs, reporting every problem at once."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeVar

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from torchweld.base import cache
from torchweld.base.findings import Finding, TorchweldError, UsageError, has_error
from torchweld.binary.images import read_image
from torchweld.causes import finding
from torchweld.engine.resources import available_memory, job_count
from torchweld.kit import pypi
from torchweld.kit import python as pythons
from torchweld.kit.machine import Machine
from torchweld.kit.model import Python, numbers
from torchweld.kit.runner import runner_for
from torchweld.kit.torch import OLDEST_SUPPORTED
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
from torchweld.torch_source.checkout import Checkout
from torchweld.torch_source.request import SourceRequest, misuse
from torchweld.torch_source.tools import Tools

T = TypeVar("T")

_UPGRADES = {
    "CMake": "Run `pip install --upgrade cmake` in torchweld's environment.",
    "GCC": "Install a newer GCC and name it: CXX=g++-VERSION.",
    "MSVC": "Update Visual Studio or its Build Tools.",
    "CUDA": "Install a newer toolkit and choose it with --cuda, or build with --cuda cpu.",
    "cuDNN": "Give --cudnn the folder of a newer one.",
}


@dataclass
class Preflight:
    findings: list[Finding] = field(default_factory=list)
    # None when a tool is missing.
    tools: Tools | None = None
    # `with_downloads` fetches these.
    missing_blas: str | None = None
    missing_packages: list[str] = field(default_factory=list)

    def attempt(self, action: Callable[[], T]) -> T | None:
        """A failure is recorded, so that the other checks still run."""
        try:
            return action()
        except UsageError:
            raise
        except TorchweldError as error:
            self.findings += error.findings
            return None

    def with_downloads(self, *, pretend: bool) -> Tools:
        assert self.tools is not None
        ready, python = self.tools, self.tools.python
        if name := self.missing_blas:
            folder = cache.downloads_dir(f"({name}, to be fetched)")
            planned = libraries.Library(name, folder / "include", folder / "lib" / name.lower())
            ready = replace(ready, blas=planned if pretend else libraries.fetch_blas(name, python))
        if packages := self.missing_packages:
            if pretend:
                site = cache.downloads_dir(f"({' '.join(packages)}, to be fetched)")
            else:
                site = pypi.site(packages, python.platform, python.version)
            ready = replace(ready, site=site)
        return ready


def check(request: SourceRequest, checkout: Checkout, chosen: Mapping[str, str]) -> Preflight:
    """`chosen` holds the user's own settings."""
    report, platform = Preflight(), request.target_platform
    system_libraries = settings.is_on(chosen.get("USE_SYSTEM_LIBS"))
    report.findings += submodules.findings(checkout, system_libraries=system_libraries)
    report.findings += _checkout_findings(request, checkout) + settings.findings(chosen, checkout)

    found = compilers.choose(request, checkout, Machine.current())
    report.findings += found.findings
    msvc, gcc, cuda = found.msvc, found.gcc, found.cuda
    versions = {
        name: part.version for name, part in (("MSVC", msvc), ("GCC", gcc), ("CUDA", cuda)) if part
    }
    if cuda:
        report.findings += cuda_parts.library_findings(checkout, cuda, platform)
        report.findings += cuda_parts.nvtx_findings(checkout, cuda, platform)
    generator: str | None = "Ninja"
    if msvc and request.generator == "visual-studio":
        generator = report.attempt(lambda: tools.visual_studio_generator(msvc))
    launcher = report.attempt(lambda: tools.compiler_cache(request.compiler_cache, platform))
    jobs = job_count(resources.memory_per_job(cuda), request.jobs)

    demanded = demands.read(checkout)
    if python := report.attempt(lambda: pythons.find(request.python, platform)):
        report.findings += _python_findings(request, checkout, python)
        report.missing_packages = requirements.missing(
            checkout, python, libtorch=request.is_libtorch, wheel=request.makes_wheel
        )
        cudnn = None
        if cuda and not request.no_cudnn:
            cudnn = report.attempt(lambda: libraries.find_cudnn(request.cudnn, cuda, python))
        if cudnn and cudnn.version:
            versions["cuDNN"] = cudnn.version
        blas = _blas(request, python, report)
        oldest = max((d.oldest for d in demanded if d.tool == "CMake"), key=numbers, default="")
        if programs := report.attempt(lambda: tools.cmake_and_ninja(python, oldest)):
            cmake, versions["CMake"], ninja = programs
            if generator and not has_error(found.findings):
                report.tools = Tools(
                    python, found, cmake, ninja, generator, jobs, launcher, cudnn, blas
                )
    report.findings += [
        finding(
            "tool-too-old-for-checkout",
            f"This checkout needs {each.tool} {each.oldest} or later, not {versions[each.tool]}.",
            evidence=[f"demanded by {each.file}"],
            fix=_UPGRADES[each.tool],
        )
        for each in demanded
        if each.tool in versions and not each.is_met_by(versions[each.tool])
    ]

    sources = resources.sources(checkout.root)
    if platform.is_windows:
        report.findings += resources.path_findings(request, sources, runner_for(platform))
    report.findings += resources.disk_findings(request, sources, cuda)
    report.findings += resources.memory_findings(jobs, cuda, available_memory())
    return report


def _blas(request: SourceRequest, python: Python, report: Preflight) -> libraries.Library | None:
    names = [name for name in libraries.FETCHABLE if request.blas in (None, name)]
    for name in names:
        if library := libraries.installed_blas(name, python):
            return library
    if request.blas is None:
        message = "Neither MKL nor OpenBLAS is installed, so the build may get no LAPACK."
        report.findings.append(finding("no-blas", message, severity="warning"))
    elif names:
        report.missing_blas = request.blas
    return None


def _checkout_findings(request: SourceRequest, checkout: Checkout) -> list[Finding]:
    if request.makes_wheel and checkout.backend is None:
        message = f"{checkout.root} has neither a setup.py nor scikit-build-core to make a wheel."
        raise misuse(message, "Add --libtorch, or name the top of PyTorch's source.")
    if request.makes_wheel and checkout.backend == "setup.py" and request.build_dir:
        raise misuse("setup.py always builds in the checkout's build/.", "Leave out --build-dir.")
    found = []
    if () < numbers(checkout.version) < OLDEST_SUPPORTED:
        message = f"PyTorch {checkout.version} is older than 1.13, the oldest that is supported."
        fix = "Check out 1.13 or later if this one fails to build."
        found.append(finding("torch-too-old", message, fix=fix, severity="warning"))
    platform = request.target_platform
    shared_core = request.install_folder / "lib" / platform.shared_library("torch_cpu")
    if request.static and not request.targets and shared_core.exists():
        message = (
            f"{request.install_folder} holds a shared LibTorch, which would hide a static one."
        )
        raise misuse(message, "Give --prefix another folder.")
    if platform.is_windows and request.build_type == "Debug":
        message = "A Debug torch uses the debug C runtime, so only /MDd code can link with it."
        fix = "Use --build-type RelWithDebInfo, which works with `torchweld build`."
        found.append(finding("msvc-runtime-mix", message, fix=fix, severity="warning"))
    if platform.is_windows and request.static and "Deb" in (request.build_type or ""):
        message = "With debug information, a static torch_cpu.lib can pass the format's 4 GB."
        fix = "Use --build-type Release, or leave out --static."
        found.append(finding("msvc-link-size-limit", message, fix=fix, severity="warning"))
    return found


def _python_findings(request: SourceRequest, checkout: Checkout, python: Python) -> list[Finding]:
    if request.install and request.makes_wheel and cache.is_own(python.executable):
        message = f"Python {python.version} is torchweld's own copy, which takes no packages."
        raise misuse(message, "Give --python the path of the environment to install into.")
    found = []
    if not _allows(checkout.requires_python, python.version):
        message = f"This checkout needs Python {checkout.requires_python}, not {python.version}."
        fix = "Name another with --python, as a version or a path."
        found.append(finding("tool-too-old-for-checkout", message, fix=fix))
    if not request.is_libtorch and not (python.include_dir / "Python.h").is_file():
        message = f"{python.executable} has no Python.h in {python.include_dir}."
        found.append(finding("python-dev-files-missing", message))
    if not request.is_libtorch and _is_32_bit(python.executable):
        message = f"{python.executable} is a 32-bit Python."
        found.append(finding("x86-toolchain", message, fix="Give --python a 64-bit one."))
    return found


def _allows(specifier: str, version: str) -> bool:
    try:
        # Only the release is known, so any patch level of it will do.
        return any(f"{version}.{patch}" in SpecifierSet(specifier) for patch in (0, 99))
    except InvalidSpecifier:
        return True


def _is_32_bit(program: Path) -> bool:
    try:
        return program.suffix == ".exe" and read_image(program).machine == "x86"
    except (OSError, TorchweldError):
        # The Microsoft Store's python.exe is a link that cannot be opened.
        return False
