"""`torchweld source`: preflight, then print the plan, write it as a script or carry it out."""

import os
from dataclasses import dataclass, replace

from torchweld.base import cache, progress
from torchweld.base.findings import Finding, Result, TorchweldError, as_text, has_error
from torchweld.engine import eviction
from torchweld.kit import unsupported
from torchweld.kit.model import KitRequest
from torchweld.torch_source import checkout as checkouts
from torchweld.torch_source import execute, outcome, preflight, scripts, settings
from torchweld.torch_source import plan as plans
from torchweld.torch_source.request import SourceRequest, validate
from torchweld.torch_source.tools import Tools

_ORDER = ("error", "warning", "note")
_CHECK_PROJECT = """\
[tool.torchweld.targets.check]
kind = "executable"
sources = ["main.cpp"]
"""


@dataclass(frozen=True)
class Report:
    result: Result
    # The environment and commands of a dry run.
    listing: str = ""


# The build runs a launcher that lies in the cache.
@eviction.lease()
def build(request: SourceRequest) -> Report:
    unsupported.refuse_host()
    validate(request)
    checkout = checkouts.read(request.checkout)
    request, chosen = settings.resolve(request, checkout, os.environ)
    checked = preflight.check(request, checkout, chosen)
    findings = _ranked(checked.findings, request.ignore)
    result = Result(findings=findings)
    if checked.tools is None:
        return Report(Result(findings=_ranked(checked.findings, ())))
    if has_error(findings) and not request.dry_run:
        return Report(result)
    writes_script = request.script is not None and not has_error(findings)
    tools = checked.with_downloads(pretend=request.dry_run and not writes_script)
    plan = plans.make(request, checkout, tools, chosen)
    progress.say(_summary(request, checkout, tools))
    if request.script and writes_script:
        script = scripts.write(plan, request.script, request.output)
        progress.say(f"wrote {script}")
        result.extra["script"] = str(script)
    if request.dry_run or request.script:
        result.extra |= {
            "backend": checkout.backend if request.makes_wheel else "cmake",
            "environment": plan.environment,
            "path": [plan.runner.path(folder) for folder in plan.search_first],
            "commands": [step.command for step in plan.steps],
        }
        return Report(result, scripts.listing(plan) if request.dry_run else "")
    # Now, and not only after hours of compiling.
    for each in findings:
        progress.say(as_text(replace(each, evidence=())))
    return Report(_carry_out(request, plan, tools, findings))


def _carry_out(
    request: SourceRequest, plan: plans.Plan, tools: Tools, findings: list[Finding]
) -> Result:
    # Builds in different folders still generate files into the one checkout.
    with cache.locked(plan.folder.resolve(), "another build of this checkout"):
        try:
            warnings = execute.run(plan, request)
            result = outcome.collect(request, tools)
            result.findings += warnings
            if request.static and result.artifacts:
                _start_a_program(request, tools)
            if torch := result.extra.get("torch"):
                progress.say(f"build with it: torchweld build --torch {torch}")
        except TorchweldError as error:
            result = Result(findings=list(error.findings))
    result.findings += findings
    result.extra["log"] = str(execute.log_path(request))
    return result


def _start_a_program(request: SourceRequest, tools: Tools) -> None:
    """Only a program that links a static torch whole, and starts, shows that it works."""
    from torchweld.workflow import build as projects
    from torchweld.workflow.options import BuildOptions

    folder = request.own_folder / "check"
    cache.write(folder / "pyproject.toml", _CHECK_PROJECT)
    cache.write(folder / "main.cpp", "int main() {}\n")
    kit = KitRequest(
        torch=str(request.install_folder),
        python=request.python,
        accept_msvc_license=request.accept_msvc_license,
    )
    options = BuildOptions(folder, kit, folder / "dist", write_compile_commands=False)
    try:
        program = projects.build(options).artifacts[0].path
        outcome.require_start("starting a program that links it", [program], tools)
    finally:
        cache.remove(folder)


def _ranked(findings: list[Finding], ignored: tuple[str, ...]) -> list[Finding]:
    softened = (
        replace(each, severity="warning") if each.id in ignored and has_error([each]) else each
        for each in dict.fromkeys(findings)
    )
    return sorted(softened, key=lambda each: _ORDER.index(each.severity))


def _summary(request: SourceRequest, checkout: checkouts.Checkout, tools: Tools) -> str:
    compilers = tools.compilers
    parts = {
        "MSVC": compilers.msvc,
        "GCC": compilers.gcc,
        "CUDA": compilers.cuda,
        "cuDNN": tools.cudnn,
        "Python": tools.python,
    }
    what = "static LibTorch" if request.static else "LibTorch" if request.libtorch else "PyTorch"
    details = [
        f"{what} {checkout.version}".strip(),
        f"wheel by {checkout.backend}" if request.makes_wheel else " ".join(request.targets),
        request.build_type,
        None if compilers.cuda else "CPU only",
        *(f"{name} {part.version}" for name, part in parts.items() if part),
        request.compiler,
        tools.blas.name if tools.blas else request.blas,
        tools.compiler_cache.stem if tools.compiler_cache else None,
        f"{tools.generator} -j {tools.jobs}",
    ]
    return ", ".join(filter(None, details))
