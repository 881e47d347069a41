"""Build a project and, if it does not build, a repaired copy of it."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from torchweld.base import cache, progress
from torchweld.engine.context import BuildContext
from torchweld.engine.result import ToolFailed
from torchweld.link.built import Built
from torchweld.project.model import Project
from torchweld.toolchain.model import Compile
from torchweld.workflow import native
from torchweld.workflow.options import BuildOptions

# nvcc only warns of a kernel that it hides.
_FAILS_LATER = re.compile("-static-global-template-stub=true")
# cl only warns of a use of type information that /GR- took away.
_CRASHES = re.compile("warning C4541")


@dataclass(frozen=True)
class Repaired:
    titles: list[str] = field(default_factory=list)
    # The new text of each file, with a character for each byte.
    texts: dict[Path, str] = field(default_factory=dict)


def build(
    project: Project, planned: dict[str, list[Compile]], ctx: BuildContext, options: BuildOptions
) -> tuple[Built, Repaired]:
    if options.request.no_repair:
        return native.build_project(project, planned, ctx), Repaired()
    memory = cache.build_dir("repairs", cache.key(project.root, ctx.kit.platform))
    remembered = None if ctx.kit.is_plain else cache.load(memory)
    output = ""
    if remembered is None:
        try:
            return _attempt(project, planned, ctx, options), Repaired()
        except ToolFailed as error:
            output = str(error)
    from torchweld.compile.repair.repairer import Repairer

    repairer = Repairer(project.root, planned, ctx.kit)
    if remembered and remembered[0] == repairer.identity:
        # Only to spare the failures that led to them.
        repairer.adopt(remembered[1])
    while True:
        if output:
            before = [*repairer.repairs]
            if not repairer.extend(output):
                raise ToolFailed(output)
            for repair in (each for each in repairer.repairs if each not in before):
                progress.say(f"repairing a copy: {repair.title}")
            # A killed build goes on from here.
            cache.save(memory, [repairer.identity, [each.title for each in repairer.repairs]])
        try:
            built = _attempt(project, repairer.jobs(), ctx, options)
        except ToolFailed as error:
            output = str(error)
            continue
        if not repairer.repairs:
            cache.remove(memory)
        return built, Repaired([each.title for each in repairer.repairs], repairer.changed_texts())


def _attempt(
    project: Project, planned: dict[str, list[Compile]], outer: BuildContext, options: BuildOptions
) -> Built:
    """In a context of its own, since a failure stops the scheduler and outdates what was said."""
    ctx = BuildContext(outer.kit, outer.root, options.jobs)
    try:
        built = native.build_project(project, planned, ctx)
    except ToolFailed as error:
        # The cause of a failed link may show only in what a compiler warned of.
        said = [each for each in ctx.warnings if _FAILS_LATER.search(each)]
        raise ToolFailed(
            "\n".join([str(error) or "error: a tool ended without a message", *said])
        ) from None
    if crashes := [each for each in ctx.warnings if _CRASHES.search(each)]:
        raise ToolFailed("\n".join(crashes))
    outer.warnings += ctx.warnings
    outer.note(*ctx.findings)
    return built
