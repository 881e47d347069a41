"""Weigh all that is installed against what a build needs. Nothing is fetched here."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import product

from torchweld.kit import gcc, sysroot, version_checks
from torchweld.kit.candidates import DOWNLOADED, Candidate, Flaw, distinct
from torchweld.kit.cuda import fetch, installed_toolkits
from torchweld.kit.cuda.toolkit import Toolkit
from torchweld.kit.machine import Machine
from torchweld.kit.model import CompilerName, Gcc, Msvc, Torch, numbers
from torchweld.kit.msvc import discovery as msvcs
from torchweld.target.manylinux import OLDEST
from torchweld.target.platform import Platform

Host = Candidate[Msvc | Gcc]


@dataclass(frozen=True)
class Needs:
    platform: Platform
    cxx_standard: int = 17
    compiler: CompilerName = "clang"
    cuda: bool = False
    # The CUDA release to match, if any.
    cuda_version: str | None = None
    # Whether another minor release will not do.
    cuda_exact: bool = False
    torch: Torch | None = None
    manylinux: str | None = None

    @property
    def glibc(self) -> str | None:
        """The one to build against, if not this machine's."""
        if self.platform.is_windows:
            return None
        return self.manylinux or (OLDEST if self.platform.is_cross else None)

    @property
    def cl_purpose(self) -> str | None:
        """What cl.exe is needed for, beyond Microsoft's headers and libraries."""
        return "CUDA" if self.cuda else "--compiler msvc" if self.compiler == "msvc" else None


@dataclass
class Survey:
    """The candidates, most wanted first. One that had to be passed over has a flaw."""

    hosts: list[Host]
    toolkits: list[Candidate[Toolkit]] = field(default_factory=list)
    host: Host | None = None
    # Set without `host` when it suits torch but no host compiler suits it.
    toolkit: Candidate[Toolkit] | None = None
    # The CUDA release to fetch, for want of an installed one that will do.
    to_fetch: str | None = None
    # That of the GCC to fetch, where none of this machine's will do.
    glibc: str | None = None

    @property
    def has_usable_host(self) -> bool:
        return any(each.flaw is None for each in self.hosts)


def survey(needs: Needs, machine: Machine, fetched: Iterable[Candidate[Toolkit]] = ()) -> Survey:
    hosts = _hosts(needs, machine)
    usable_hosts = [each for each in hosts if each.flaw is None]
    if not needs.cuda:
        return Survey(hosts, host=next(iter(usable_hosts), None), glibc=needs.glibc)
    site = needs.torch.site if needs.torch else None
    found = distinct([*installed_toolkits(needs.platform, machine, site), *fetched])
    toolkits = [replace(each, flaw=_version_flaw(each, needs) or each.flaw) for each in found]
    usable = [each for each in toolkits if each.flaw is None]
    usable.sort(key=lambda each: _distance(each.value.version, needs.cuda_version))
    result = Survey(hosts, toolkits, glibc=needs.glibc)
    # A GCC that is fetched is chosen to suit the toolkit.
    for toolkit, host in product(usable, [None] if needs.glibc else usable_hosts):
        if host is None or not conflict(toolkit.value, host.value):
            result.toolkit, result.host = toolkit, host
            break
    else:
        version = needs.cuda_version or fetch.DEFAULT_VERSION
        exact = [each for each in usable if each.value.version == version]
        if not exact and fetch.can_fetch(version, needs.platform):
            result.to_fetch = version
        else:
            result.toolkit = next(iter(usable), None)
            is_too_new = usable and usable_hosts and not needs.platform.is_windows
            if is_too_new and newest_gcc(result) >= sysroot.OLDEST_RELEASE:
                result.glibc = OLDEST
    result.toolkits = [_toolkit_verdict(each, result, needs) for each in toolkits]
    if chosen := result.toolkit:
        result.hosts = [
            replace(each, flaw=each.flaw or conflict(chosen.value, each.value)) for each in hosts
        ]
    return result


def newest_gcc(found: Survey) -> int:
    """The release to fetch for the toolkit that was chosen."""
    toolkit = found.toolkit.value if found.toolkit else None
    return (toolkit and _newest_accepted(toolkit, sysroot.RELEASE)) or sysroot.RELEASE


def _newest_accepted(toolkit: Toolkit, limit: int) -> int | None:
    return next((n for n in range(limit, 0, -1) if not toolkit.host_gate({"__GNUC__": n})), None)


def conflict(toolkit: Toolkit, host: Msvc | Gcc) -> Flaw | None:
    """Why `host` cannot be this nvcc's host compiler. Each side has a gate for the other."""
    cuda = f"CUDA {toolkit.version}"
    if isinstance(host, Gcc):
        if line := toolkit.host_gate(version_checks.gcc_macros(host.version)):
            best = _newest_accepted(toolkit, numbers(host.version)[0])
            fix = f"Install g++ {best} beside it, and it will be used: `apt install g++-{best}`."
            return Flaw(
                "gcc-too-new-for-cuda", f"is refused by {cuda}: {line}", (best and fix) or None
            )
        return None
    line = toolkit.host_gate(version_checks.msvc_macros(host.version))
    if line := line or msvcs.stl_gate(host, version_checks.nvcc_macros(toolkit.version)):
        return Flaw("msvc-too-new-for-cuda", f"does not work with {cuda}: {line}")
    return None


def _hosts(needs: Needs, machine: Machine) -> list[Host]:
    if needs.platform.is_windows:
        found = msvcs.installed(machine, needs.cxx_standard, uses_clang=needs.compiler == "clang")
        purpose = needs.cl_purpose
        return [msvcs.needing_compiler(each, purpose) if purpose else each for each in found]
    hosts: list[Host] = []
    for each in () if needs.glibc else gcc.installed(machine, needs.cxx_standard):
        hosts.append(each)
        if each.flaw is None and not needs.cuda:
            break
    return hosts


def _distance(version: str, wanted: str | None) -> tuple[bool, int]:
    """Older releases come before newer ones, since torch's runtime has all that they call."""
    gap = numbers(version)[1] - numbers(wanted)[1] if wanted else 0
    return gap > 0, abs(gap)


def _version_flaw(toolkit: Candidate[Toolkit], needs: Needs) -> Flaw | None:
    have, want = numbers(toolkit.value.version), numbers(needs.cuda_version or "")
    # What other builds have fetched must not change the result of this one.
    parts = 2 if needs.cuda_exact or toolkit.origin == DOWNLOADED else 1
    if have and want and have[:parts] != want[:parts]:
        return _mismatch(needs)
    if have and have < (12,) and needs.cxx_standard > 17:
        return Flaw("compiler-too-old", "cannot compile the C++20 of torch's headers")
    return None


def _mismatch(needs: Needs) -> Flaw:
    whose = "torch was built with" if needs.torch and needs.torch.cuda else "was asked for"
    return Flaw("cuda-version-mismatch", f"is not the CUDA {needs.cuda_version} that {whose}")


def _toolkit_verdict(each: Candidate[Toolkit], result: Survey, needs: Needs) -> Candidate[Toolkit]:
    if each.flaw or each is result.toolkit:
        return each
    hosts = [host for host in result.hosts if host.flaw is None]
    flaws = [conflict(each.value, host.value) for host in hosts]
    if flaws and all(flaws) and (first := flaws[0]):
        reason = f"suits no host compiler here. {hosts[0].name} {first.reason}"
        return replace(each, flaw=replace(first, reason=reason))
    differs = needs.cuda_version not in (None, each.value.version)
    return replace(each, flaw=_mismatch(needs)) if differs else each
