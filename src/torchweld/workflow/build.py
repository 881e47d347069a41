"""Build one project for one kit: read it, compile it, package it and audit the result."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

from torchweld.base import cache
from torchweld.base.findings import Finding, Result, UsageError
from torchweld.causes import finding
from torchweld.compile import compile_commands
from torchweld.engine import eviction
from torchweld.engine.context import BuildContext
from torchweld.engine.result import ToolFailed
from torchweld.kit.model import Kit, KitRequest
from torchweld.link.built import Built
from torchweld.package import contents
from torchweld.project import repair, targets
from torchweld.project.description import Description, describe
from torchweld.project.model import Distribution, Project, Target
from torchweld.workflow import delivery, native, preflight, projects, repairing
from torchweld.workflow.failures import explaining
from torchweld.workflow.options import BuildOptions


def build(options: BuildOptions) -> Result:
    """Raises a `TorchweldError` rather than leave an artifact that cannot load."""
    description = describe(options.path)
    if options.cmake_defines and description.kind != "cmake":
        message = f"-D is for CMake, and this is built as a {description.kind} project."
        raise UsageError(
            finding("bad-usage", message, fix="Name its CMakeLists.txt, or leave out -D.")
        )
    if not (options.request.manylinux or options.request.is_for_this_machine):
        request = replace(options.request, manylinux=description.settings.manylinux)
        options = replace(options, request=request)
    with eviction.lease(), cache.scratch() as stage:
        if description.kind == "cmake":
            from torchweld.workflow.cmake import build_cmake

            made, built, ctx = build_cmake(description, options, stage)
        else:
            project, built, ctx = compile_project(description, options)
            made = [contents.of_wheel(project, built)] if project.distribution else []
            if description.kind == "declarative":
                made += contents.of_programs(project, built)
        artifacts = delivery.deliver(made, description.settings, options, ctx)
    routes = Counter(each.result.data["route"] for each in built.objects if each.result.data)
    return Result(artifacts, ctx.findings, {"cuda_routes": dict(routes)} if routes else {})


def compile_project(
    description: Description, options: BuildOptions
) -> tuple[Project, Built, BuildContext]:
    """Compile and link a declarative or setup.py project. The caller holds a lease."""
    binaries: dict[str, Path | None] = {}
    failed: dict[str, Finding] = {}
    while True:
        project, kit, notes = projects.read(description, options.request, binaries)
        project = _prepared(project, description, options, kit)
        for target in (each for each in project.targets if each.is_optional):
            failed |= {} if target.name in failed else _attempt(target, project, kit, options)
        project = replace(
            project, targets=tuple(e for e in project.targets if e.name not in failed)
        )
        ctx = BuildContext(kit, project.root, options.jobs)
        ctx.findings += dict.fromkeys((*notes, *project.findings, *failed.values()))
        with explaining(project.sources, ctx, project.targets):
            planned = native.plan_project(project, ctx)
            if options.write_compile_commands:
                jobs = (job for each in planned.values() for job in each)
                compile_commands.write(project.root / "build", jobs, ctx)
            preflight.check(project, planned, kit)
            built, repaired = repairing.build(project, planned, ctx, options)
            if not options.shows_warnings:
                ctx.warnings.clear()
        if not project.awaits_binaries:
            project = replace(
                project, repairs=(*project.repairs, *repaired.titles), repaired=repaired.texts
            )
            ctx.findings += [repair.note(project.repairs)] if project.repairs else []
            return project, built, ctx
        binaries = dict.fromkeys(failed) | {name: e.path for name, e in built.binaries.items()}


def distribution_of(description: Description, request: KitRequest) -> Distribution | None:
    """What goes into the wheel besides binaries. They are built only if setup.py needs them."""
    project = projects.read(description, request)[0]
    if project.awaits_binaries:
        options = BuildOptions(description.root, request, write_compile_commands=False)
        with eviction.lease():
            project = compile_project(description, options)[0]
    return project.distribution


def _prepared(
    project: Project, description: Description, options: BuildOptions, kit: Kit
) -> Project:
    if description.kind == "declarative":
        project = targets.connected(project, kit.torch)
    project = targets.with_prefixes(project, kit.prefixes)
    return targets.for_debugging(project) if options.debug else project


def _attempt(
    optional: Target, project: Project, kit: Kit, options: BuildOptions
) -> dict[str, Finding]:
    """Build it apart, so that its failure stops nothing else. A success stays in the cache."""
    alone = replace(project, targets=(optional, *(e for e in project.targets if e.is_library)))
    ctx = BuildContext(kit, project.root, options.jobs)
    try:
        native.build_project(alone, native.plan_project(alone, ctx), ctx)
    except ToolFailed as error:
        message = (
            f"{optional.name} did not build. It is left out, since setup.py calls it optional."
        )
        errors = [line for line in str(error).splitlines() if "error" in line][:1]
        left_out = finding("extension-left-out", message, evidence=errors, severity="warning")
        return {optional.name: left_out}
    return {}
