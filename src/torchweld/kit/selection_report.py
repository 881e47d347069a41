"""Put a survey into words: what was passed over and why, or why nothing will do."""

from collections.abc import Iterable, Iterator
from itertools import takewhile

from torchweld.base.findings import Finding
from torchweld.causes import finding
from torchweld.kit.candidates import DOWNLOADED, Candidate
from torchweld.kit.cuda import fetch
from torchweld.kit.machine import Machine
from torchweld.kit.msvc import discovery as msvcs
from torchweld.kit.select import Needs, Survey

_DOWNLOAD = "Build with --accept-msvc-license, which downloads {} from Microsoft (no admin rights)"


def flaws(candidates: Iterable[Candidate[object]]) -> list[str]:
    return [f"{each} {each.flaw.reason}" for each in candidates if each.flaw]


def no_host(found: Survey, needs: Needs, machine: Machine) -> Finding:
    """The error for a survey without a host compiler. The nearest miss names the cause."""
    misses = [each.flaw for each in found.hosts if each.flaw]
    nearest = next((flaw for flaw in misses if flaw.cause.endswith("-for-cuda")), None)
    nearest = nearest or next(iter(misses), None)
    evidence = flaws(found.hosts)
    cuda = f" that suits {found.toolkit.name}" if found.toolkit and misses else ""
    if not needs.platform.is_windows:
        if nearest is None:
            message = "No g++ is on PATH, so there is no C++ library to build with."
            return finding("gcc-not-installed", message)
        message = f"There is no usable g++{cuda}."
        return finding(nearest.cause, message, evidence=evidence, fix=nearest.fix)
    sdks = msvcs.installed_sdks(machine)
    evidence += flaws(sdks) if all(each.flaw for each in sdks) else []
    evidence += _empty_root(machine)
    what = f"cl.exe for {needs.cl_purpose}" if needs.cl_purpose else "the headers and libraries"
    return finding(
        nearest.cause if nearest else "msvc-not-installed",
        f"There is no usable MSVC toolset with a Windows SDK{cuda}.",
        evidence=evidence,
        fix=(nearest and nearest.fix) or f"{_DOWNLOAD.format(what)}.",
    )


def no_toolkit(found: Survey, needs: Needs) -> Finding:
    version = needs.cuda_version
    causes = {each.flaw.cause for each in found.toolkits if each.flaw}
    return finding(
        "cuda-version-mismatch"
        if causes == {"cuda-version-mismatch"}
        else "cuda-toolkit-not-found",
        f"No CUDA {version} toolkit is installed, and that release is too old to be fetched.",
        evidence=flaws(found.toolkits),
        fix=f"Install CUDA {version} from https://developer.nvidia.com/cuda-toolkit-archive.",
    )


def notes(found: Survey, needs: Needs, machine: Machine) -> Iterator[Finding]:
    """Why what the user would have expected was not chosen."""
    for line in _empty_root(machine) if needs.platform.is_windows else ():
        fix = f"Correct or unset {msvcs.ROOT_VARIABLE}."
        yield finding("msvc-not-installed", f"{line}.", fix=fix, severity="warning")
    yield from _passed_over(found.hosts, found.host)
    # Beside a CUDA torch lie NVIDIA's libraries without a compiler, which nobody expects to use.
    expected = [each for each in found.toolkits if each.value.nvcc.is_file() or "_" in each.origin]
    yield from _passed_over(expected, found.toolkit)
    if found.toolkit and (wanted := needs.cuda_version) and wanted != found.toolkit.value.version:
        fix = f"Add --cuda {wanted} to have that very release fetched."
        yield finding(
            "cuda-version-mismatch",
            f"{found.toolkit} is used where CUDA {wanted} is wanted. "
            "Releases with one major number usually work together.",
            fix=fix if fetch.can_fetch(wanted, needs.platform) else f"Install CUDA {wanted}.",
            severity="warning",
        )


def _passed_over(
    candidates: Iterable[Candidate[object]], chosen: Candidate[object] | None
) -> Iterator[Finding]:
    for each in takewhile(lambda each: chosen and each.path != chosen.path, candidates):
        if each.flaw and chosen and each.origin != DOWNLOADED:
            yield finding(
                each.flaw.cause,
                f"{chosen} is used in place of {each.name}.",
                evidence=flaws([each]),
                fix="Nothing needs to change.",
                severity="note",
            )


def _empty_root(machine: Machine) -> list[str]:
    root = machine.folder(msvcs.ROOT_VARIABLE)
    if root is None or any(root.glob("VC/Tools/MSVC/*")):
        return []
    return [f"{msvcs.ROOT_VARIABLE} is {root}, which has no toolset under VC/Tools/MSVC"]
