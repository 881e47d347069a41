"""Choose the host compiler and the CUDA toolkit for building PyTorch itself."""

import re
from dataclasses import replace

from torchweld.base.findings import Finding, TorchweldError, UsageError
from torchweld.causes import failure, finding
from torchweld.kit import compilers, selection_report
from torchweld.kit.compilers import Compilers
from torchweld.kit.cuda import architectures, installed_toolkits
from torchweld.kit.machine import Machine
from torchweld.kit.model import KitRequest
from torchweld.kit.select import Needs, survey
from torchweld.torch_source.checkout import Checkout
from torchweld.torch_source.request import SourceRequest, misuse


def choose(request: SourceRequest, checkout: Checkout, machine: Machine) -> Compilers:
    """Errors are returned as findings. If only CUDA fails, the host compiler is still chosen."""
    if not re.fullmatch(r"cpu|auto|\d+\.\d+", request.cuda or "auto"):
        message = f"--cuda takes cpu, auto or a version such as 13.0, not {request.cuda}."
        raise misuse(message, "To name a toolkit's folder, set CUDA_HOME and use --cuda auto.")
    platform = request.target_platform
    text = checkout.cmake_text("CMakeLists.txt")
    standard = re.search(r"set\(CMAKE_CXX_STANDARD\s+(\d\d)", text)
    host_only = Needs(
        platform,
        cxx_standard=20 if standard and int(standard[1]) >= 20 else 17,
        compiler="msvc" if platform.is_windows else "gcc",
    )
    asked = KitRequest(
        platform,
        cuda_architectures=request.cuda_architectures,
        accept_msvc_license=request.accept_msvc_license,
    )
    findings: list[Finding] = []
    attempts = [host_only]
    if _wants_cuda(request, machine, findings):
        version = None if request.cuda == "auto" else request.cuda
        needs = replace(host_only, cuda=True, cuda_version=version, cuda_exact=bool(version))
        attempts.insert(0, needs)
    for needs in attempts:
        try:
            if needs.cuda:
                _require_installed(needs, machine)
            found = compilers.choose_for(asked, needs, machine)
            return replace(found, findings=(*findings, *found.findings))
        except UsageError:
            raise
        except TorchweldError as error:
            known = {each.id for each in findings}
            findings += [each for each in error.findings if each.id not in known]
    return Compilers(findings=tuple(findings))


def _wants_cuda(request: SourceRequest, machine: Machine, findings: list[Finding]) -> bool:
    if request.cuda is not None or request.asks_for_cuda:
        return request.asks_for_cuda
    platform = request.target_platform
    toolkits = [each for each in installed_toolkits(platform, machine) if not each.flaw]
    has_gpu = platform is machine.host and bool(architectures.gpus(machine))
    if toolkits and (has_gpu or machine.variable(architectures.VARIABLE)):
        return True
    if has_gpu:
        message = "This machine has a GPU but no CUDA toolkit, so the build is for the CPU."
        fix = "Install NVIDIA's toolkit, or confirm with --cuda cpu."
        findings.append(finding("cuda-left-out", message, fix=fix, severity="warning"))
    elif toolkits:
        message = (
            f"{toolkits[0].name} is installed but no GPU is visible: the build is for the CPU."
        )
        findings.append(finding("cuda-left-out", message, severity="note"))
    return False


def _require_installed(needs: Needs, machine: Machine) -> None:
    """An extension can use a downloaded nvcc and GCC, but PyTorch needs whole installed ones."""
    found = survey(needs, machine)
    if found.toolkit and not found.glibc:
        return
    flaws = [each.flaw for each in found.toolkits if each.flaw]
    conflict = next((flaw for flaw in flaws if flaw.cause.endswith("-for-cuda")), None)
    if any(each.flaw is None for each in found.toolkits):
        # Only the host compiler is missing.
        raise TorchweldError(selection_report.no_host(found, needs, machine))
    name = f"CUDA {needs.cuda_version}" if needs.cuda_version else "CUDA"
    install = (
        "Install it from https://developer.nvidia.com/cuda-toolkit-archive, or use --cuda cpu."
    )
    raise failure(
        conflict.cause if conflict else "cuda-toolkit-not-found",
        f"There is no usable {name} toolkit.",
        evidence=selection_report.flaws(found.toolkits),
        fix=conflict.fix if conflict else install,
    )
