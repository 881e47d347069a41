"""Carry out a plan, resuming where an earlier run with the same settings ended."""

from dataclasses import replace
from pathlib import Path

from torchweld.base import cache, progress
from torchweld.base.findings import Finding, TorchweldError
from torchweld.causes import finding
from torchweld.diagnose.explain import explain_text
from torchweld.torch_source import features, static_link, watch
from torchweld.torch_source.plan import JOB_VARIABLES, Plan, hook_text
from torchweld.torch_source.request import SourceRequest


def log_path(request: SourceRequest) -> Path:
    return request.own_folder / "build.log"


def run(plan: Plan, request: SourceRequest) -> list[Finding]:
    """Returns warnings. Raises a `TorchweldError` that explains the first failure."""
    record, log = request.own_folder / "configured", log_path(request)
    settings = _settings_key(plan)
    cmake_cache = request.build_folder / "CMakeCache.txt"
    # The stamp shows whether anything else has configured this folder since.
    resumes = not request.reconfigure and cache.load(record) == [settings, cache.stamp(cmake_cache)]
    cache.remove(record)
    cache.write(plan.hook, hook_text())
    if request.static:
        static_link.ask_cmake(request.build_folder)
    if log.is_file():
        log.replace(log.with_name("previous.log"))
    progress.say(f"{'resuming; ' if resumes else ''}the full log is {log}")

    def remember() -> None:
        cache.save(record, [settings, cache.stamp(cmake_cache)])

    if resumes:
        remember()
    warnings = []
    with log.open("wb", buffering=0) as file:
        for step in plan.steps:
            if resumes and step.kind != "work":
                continue
            outcome = watch.run(step, plan, file, on_configured=remember)
            if not outcome.ok:
                raise TorchweldError(*_explained(outcome.output, log))
            if outcome.configured and not outcome.confirmed:
                message = "CMake configured without torchweld's check of the features."
                warnings.append(finding("features-not-confirmed", message, severity="warning"))
    return warnings


def _settings_key(plan: Plan) -> str:
    """A hash of every input to CMake's configure step, except the targets and the job count."""
    variables = {name: text for name, text in plan.environment.items() if name not in JOB_VARIABLES}
    configure = [step.command for step in plan.steps if step.kind == "configure"]
    # CMake reads these once, when it first sees the compiler.
    inherited = plan.runner.environment()
    flags = [inherited.get(name) for name in ("CFLAGS", "CXXFLAGS", "CUDAFLAGS", "LDFLAGS")]
    return cache.key(variables, plan.search_first, configure, flags, hook_text())


def _explained(output: str, log: Path) -> list[Finding]:
    first, *others = features.dropped(output) or explain_text(output, failed=True)
    where = f"The full log is {log}; the same command resumes the build."
    return [replace(first, evidence=(*first.evidence, where)), *others]
