"""Build all the targets of a project at once."""

import functools

from torchweld.compile import objects, plan, review
from torchweld.engine.context import BuildContext
from torchweld.engine.scheduler import Task
from torchweld.engine.timings import Timings
from torchweld.link.binaries import link_target
from torchweld.link.built import Built
from torchweld.link.own_libraries import Binary
from torchweld.project.model import Project, Target
from torchweld.toolchain.model import Compile


def plan_project(project: Project, ctx: BuildContext) -> dict[str, list[Compile]]:
    """The jobs of each target, by its name."""
    return {
        target.name: review.reviewed(
            target.name, *plan.compile_jobs(target, project.root, ctx.kit), ctx
        )
        for target in project.targets
    }


def build_project(project: Project, planned: dict[str, list[Compile]], ctx: BuildContext) -> Built:
    """Each target is linked as soon as its own objects and libraries are there."""
    jobs = dict.fromkeys(job for each in planned.values() for job in each)
    compiled = {job: found for job in jobs if (found := objects.find(job, ctx))}
    binaries: dict[str, Binary] = {}
    timings = Timings(ctx)

    def make(job: Compile) -> None:
        compiled[job] = objects.make(job, ctx)

    def link(target: Target) -> None:
        own = [compiled[job] for job in planned[target.name]]
        binaries[target.name] = link_target(target, own, binaries, project.root, ctx)

    compiles = {
        job: Task(functools.partial(make, job), expected_seconds=timings.expected(job.source))
        for job in jobs
        if job not in compiled
    }
    links = {e.name: Task(functools.partial(link, e), is_counted=False) for e in project.targets}
    libraries = {each.name for each in project.targets if each.is_library}
    for target in project.targets:
        links[target.name].after += [compiles[e] for e in planned[target.name] if e in compiles]
        links[target.name].after += [links[each] for each in target.links if each in libraries]
    ctx.scheduler.run([*compiles.values(), *links.values()])
    timings.record({job.source: task for job, task in compiles.items()})
    return Built({name: binaries[name] for name in links}, [compiled[job] for job in jobs])
