"""Fit planned jobs to the user's GPUs, and say what will not be compiled as it was written."""

from collections.abc import Iterable, Sequence

from torchweld.causes import finding
from torchweld.engine.context import BuildContext
from torchweld.toolchain import select
from torchweld.toolchain.model import Compile


def reviewed(
    target: str, jobs: Sequence[Compile], refused: Iterable[str], ctx: BuildContext
) -> list[Compile]:
    kit = ctx.kit
    if kit.cuda and any(each.language == "cuda" for each in jobs):
        from torchweld.compile import gpu_targets

        jobs = [
            gpu_targets.fitted(e, target, kit.cuda) if e.language == "cuda" else e for e in jobs
        ]
        gpu_targets.announce(target, jobs, ctx)
    unknown = [flag for job in jobs for flag in select.first_choice(job, kit).untranslated(job)]
    for flags, why in (
        (refused, "since torch could not load the result, or the audit could not read it"),
        (unknown, "since this compiler has nothing like it"),
    ):
        for flag in flags:
            ctx.note(finding("flag-changed", f"{flag} is left out, {why}.", severity="warning"))
    for why in dict.fromkeys(filter(None, (select.objection(job, kit) for job in jobs))):
        message = f"{target} is compiled with the platform's compiler, not with clang."
        ctx.note(finding("compiler-fallback", message, evidence=[why], severity="note"))
    return [*jobs]
