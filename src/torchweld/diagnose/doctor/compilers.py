"""The compilers, toolkits and GPUs that are here, and which of them a build would use."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace

from torchweld.base import cache
from torchweld.base.findings import Finding, TorchweldError
from torchweld.causes import finding
from torchweld.diagnose.doctor.environment import Environment, Row
from torchweld.kit import llvm, selection_report, shell, sysroot
from torchweld.kit.candidates import Candidate
from torchweld.kit.compilers import needs_of
from torchweld.kit.cuda import architectures, installed_toolkits
from torchweld.kit.model import Msvc, numbers
from torchweld.kit.select import Needs, Survey, newest_gcc, survey

# The oldest driver that runs each major release, from NVIDIA's compatibility table.
_OLDEST_DRIVER = {11: 450, 12: 525, 13: 580}


def check(environment: Environment) -> tuple[list[Row], list[Finding]]:
    machine, needs = environment.machine, _needs(environment)
    plain_needs = replace(needs, cuda=False)
    plain = survey(plain_needs, machine)
    found = survey(needs, machine) if needs.cuda and (plain.host or needs.glibc) else plain
    if found.glibc:
        with suppress(cache.NotFetched):
            found.host = sysroot.gcc(needs.platform, found.glibc, newest_gcc(found))
    elif found.host is None and found.to_fetch:
        # Which host compiler suits can be told only from the fetched headers.
        found.host = next((each for each in found.hosts if each.flaw is None), None)
    findings = [
        *shell.notes(machine, environment.platform),
        *selection_report.notes(found, needs, machine),
    ]
    if not (plain.host or needs.glibc):
        findings.append(selection_report.no_host(plain, plain_needs, machine))
    elif needs.cuda and not (found.toolkit or found.to_fetch):
        findings.append(selection_report.no_toolkit(found, needs))
    elif not (found.host or found.glibc):
        findings.append(selection_report.no_host(found, needs, machine))
    if found.to_fetch:
        findings.append(_to_fetch(found))
    if environment.request.compiler == ("gcc" if environment.platform.is_windows else "msvc"):
        findings.append(_foreign_compiler(environment))
    rows = [*_host_rows(found, needs), *_toolkit_rows(found, environment)]
    gpus = architectures.gpus(machine) if environment.is_native else []
    rows += [
        Row("GPU", "found", gpu.name, f"{gpu.architecture}, driver {gpu.driver}") for gpu in gpus
    ]
    findings += _check_gpus(gpus, environment)
    if needs.cuda:
        try:
            rows.append(_architectures(found, environment, findings))
        except TorchweldError as error:
            findings += error.findings
    return rows, findings


def _needs(environment: Environment) -> Needs:
    request, torch = environment.request, environment.torch
    named = None if request.cuda == "cpu" else request.cuda
    if torch:
        return needs_of(request, torch, needs_cuda=bool(named or torch.cuda))
    compiler = request.compiler or "clang"
    return Needs(environment.platform, compiler=compiler, cuda=bool(named), cuda_version=named)


def _foreign_compiler(environment: Environment) -> Finding:
    platform = environment.platform
    return finding(
        "mingw-toolchain" if platform.is_windows else "bad-usage",
        f"A build for {platform.value} refuses --compiler {environment.request.compiler}.",
        fix="Leave out --compiler.",
    )


def _to_fetch(found: Survey) -> Finding:
    installed = [each for each in found.toolkits if each.flaw and each.value.nvcc.is_file()]
    return finding(
        next((each.flaw.cause for each in installed if each.flaw), "cuda-toolkit-not-found"),
        f"No installed toolkit will do, so the first CUDA build fetches CUDA {found.to_fetch}.",
        evidence=selection_report.flaws(installed),
        fix="Run `torchweld doctor --build` to fetch it now.",
        severity="warning",
    )


def _rows(
    part: str, candidates: Iterable[Candidate[object]], chosen: Candidate[object] | None
) -> Iterator[Row]:
    if chosen:
        yield Row(part, "used", chosen.name, f"{chosen.path} (from {chosen.origin})")
    others = [each for each in candidates if not chosen or each.path != chosen.path]
    for each in others:
        reason = f"{each.path} {each.flaw.reason}" if each.flaw else str(each.path)
        yield Row(part, "passed over" if each.flaw else "found", each.name, reason)


def _host_rows(found: Survey, needs: Needs) -> Iterator[Row]:
    if needs.compiler == "clang":
        yield Row("compiler", "used", f"clang {llvm.CLANG_VERSION}", "bundled")
    part = "MSVC" if needs.platform.is_windows else "GCC"
    absent = Row(part, "to fetch" if found.glibc else "missing")
    yield from _rows(part, found.hosts, found.host)
    yield from [absent] if not found.host and (found.glibc or not found.hosts) else []
    if found.host and isinstance(msvc := found.host.value, Msvc):
        yield Row("SDK", "used", msvc.sdk_version, str(msvc.sdk_dir))


def _toolkit_rows(found: Survey, environment: Environment) -> Iterator[Row]:
    toolkits = found.toolkits or installed_toolkits(environment.platform, environment.machine)
    # torch's own wheels hold a runtime without a compiler, which is no toolkit gone wrong.
    shown = [each for each in toolkits if each.value.nvcc.is_file() or "wheels" not in each.origin]
    if found.to_fetch:
        yield Row("CUDA", "to fetch", f"CUDA {found.to_fetch}")
    yield from _rows("CUDA", shown, found.toolkit)


def _architectures(found: Survey, environment: Environment, findings: list[Finding]) -> Row:
    option = environment.request.cuda_architectures
    wanted = architectures.wanted(
        option, environment.platform, environment.torch, environment.machine
    )
    chosen = wanted.architectures
    # Asking a Windows nvcc would start Wine, which takes too long.
    if found.toolkit and environment.is_native:
        toolkit = found.toolkit.value
        known = architectures.known_to(toolkit.nvcc, environment.machine)
        chosen, remarks = architectures.cut(wanted, known, toolkit.version)
        findings += remarks
    return Row("GPU code", "used", architectures.spelt(chosen), f"from {wanted.origin}")


def _check_gpus(gpus: list[architectures.Gpu], environment: Environment) -> Iterator[Finding]:
    torch = environment.torch
    if torch is None:
        return
    if torch.cuda is None:
        if gpus:
            yield finding(
                "cpu-only-torch",
                f"This torch is a CPU build, so it cannot use the {gpus[0].name}.",
                severity="warning",
            )
        return
    own = architectures.of_torch(torch) if gpus else []
    for gpu in gpus:
        if own and not any(_runs_on(each, gpu.architecture.number) for each in own):
            yield finding(
                "gpu-arch-unsupported",
                f"This torch has no kernels for the {gpu.name}, which is {gpu.architecture}.",
                evidence=[f"It was built for {architectures.spelt(own)}."],
                fix="Install a torch for another CUDA release: https://pytorch.org/get-started.",
                severity="warning",
            )
    oldest = _OLDEST_DRIVER.get(numbers(torch.cuda)[0], 0)
    if gpus and numbers(gpus[0].driver) < (oldest,):
        message = f"CUDA {torch.cuda} needs driver {oldest} or later, and this is {gpus[0].driver}."
        fix = "Update the NVIDIA driver."
        yield finding("cuda-version-mismatch", message, fix=fix, severity="warning")


def _runs_on(code: architectures.Architecture, gpu: int) -> bool:
    return code.number <= gpu and (code.ptx or code.number // 10 == gpu // 10)
