"""Choose the platform's compiler tree and a CUDA toolkit that suit each other and torch."""

import re
from dataclasses import dataclass, replace

from torchweld.base.findings import Finding, TorchweldError, UsageError
from torchweld.causes import finding
from torchweld.kit import selection_report, shell, sysroot
from torchweld.kit.cuda import architectures, fetch, home
from torchweld.kit.cuda.toolkit import Toolkit
from torchweld.kit.machine import Machine
from torchweld.kit.model import Cuda, Gcc, KitRequest, Msvc, Torch
from torchweld.kit.msvc import licence, nvcc_host
from torchweld.kit.select import Needs, Survey, newest_gcc, survey


@dataclass(frozen=True)
class Compilers:
    msvc: Msvc | None = None
    gcc: Gcc | None = None
    cuda: Cuda | None = None
    findings: tuple[Finding, ...] = ()


def choose(
    request: KitRequest, torch: Torch, *, needs_cuda: bool, machine: Machine | None = None
) -> Compilers:
    return choose_for(request, needs_of(request, torch, needs_cuda=needs_cuda), machine)


def needs_of(request: KitRequest, torch: Torch, *, needs_cuda: bool) -> Needs:
    named = None if request.cuda == "cpu" else request.cuda
    if named and not re.fullmatch(r"\d+\.\d+", named):
        raise UsageError(finding("bad-usage", f"--cuda takes cpu or a version: 13.0, not {named}."))
    if named and torch.cuda and named.partition(".")[0] != torch.cuda.partition(".")[0]:
        message = f"--cuda {named} cannot go with {torch.root}, a torch for CUDA {torch.cuda}."
        raise UsageError(finding("cuda-version-mismatch", message, fix="Leave out --cuda."))
    return Needs(
        platform=torch.platform,
        cxx_standard=torch.cxx_standard,
        compiler=request.compiler or "clang",
        cuda=needs_cuda,
        cuda_version=named or torch.cuda,
        cuda_exact=bool(named),
        torch=torch,
        manylinux=request.manylinux,
    )


def choose_for(request: KitRequest, needs: Needs, machine: Machine | None = None) -> Compilers:
    """Fetch what is missing, but nothing while the build is sure to fail for another reason."""
    machine = machine or Machine.current()
    wanted = None
    if needs.cuda:
        option = request.cuda_architectures
        wanted = architectures.wanted(option, needs.platform, needs.torch, machine)
    found = _completed(request, needs, machine)
    findings = [
        *shell.notes(machine, needs.platform),
        *selection_report.notes(found, needs, machine),
    ]
    cuda = None
    if found.toolkit and wanted:
        cuda, remarks = _cuda(found.toolkit.value, wanted, request, needs, machine)
        findings += remarks
    host = found.host.value if found.host else None
    if cuda and isinstance(host, Msvc):
        host = nvcc_host.accepted(host)
    return Compilers(
        msvc=host if isinstance(host, Msvc) else None,
        gcc=host if isinstance(host, Gcc) else None,
        cuda=cuda,
        findings=tuple(findings),
    )


def _completed(request: KitRequest, needs: Needs, machine: Machine) -> Survey:
    found = survey(needs, machine)
    if needs.cuda and not (found.toolkit or found.to_fetch):
        raise TorchweldError(selection_report.no_toolkit(found, needs))
    accepted = False

    def require_licence() -> bool:
        if needs.platform.is_windows and (accepted or licence.accepted(request, machine)):
            return True
        raise TorchweldError(selection_report.no_host(found, needs, machine))

    fetched = []
    if found.to_fetch:
        accepted = not (found.has_usable_host or needs.glibc) and require_licence()
        fetched = [fetch.toolkit(found.to_fetch, needs.platform)]
        found = survey(needs, machine, fetched)
    if found.glibc:
        found.host = sysroot.gcc(needs.platform, found.glibc, newest_gcc(found))
    if found.host is None and require_licence():
        from torchweld.kit.msvc import download

        toolkit = found.toolkit.value if found.toolkit else None
        download.install(machine, with_compiler=bool(needs.cl_purpose), toolkit=toolkit)
        found = survey(needs, machine, fetched)
        if found.host is None:
            problem = selection_report.no_host(found, needs, machine)
            raise TorchweldError(replace(problem, fix=licence.BY_HAND))
    return found


def _cuda(
    toolkit: Toolkit,
    wanted: architectures.Wanted,
    request: KitRequest,
    needs: Needs,
    machine: Machine,
) -> tuple[Cuda, list[Finding]]:
    known = architectures.known_to(toolkit.nvcc, machine)
    chosen, findings = architectures.cut(wanted, known, toolkit.version)
    is_present = wanted.origin == architectures.THIS_MACHINE
    cuda = replace(
        home.prepare(toolkit, needs.torch),
        architectures=tuple(map(str, chosen)),
        known_architectures=tuple(known),
        architectures_requested=wanted.is_named or (is_present and request.is_for_this_machine),
        architectures_origin=wanted.origin,
    )
    return cuda, findings
