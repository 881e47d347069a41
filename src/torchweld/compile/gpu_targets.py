"""Fit a project's list of GPU architectures to the GPUs that the build is for."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from torchweld.base import progress
from torchweld.causes import finding
from torchweld.engine.context import BuildContext
from torchweld.kit.cuda import architectures
from torchweld.kit.cuda.architectures import Architecture
from torchweld.kit.model import Cuda
from torchweld.toolchain import nvcc_flags
from torchweld.toolchain.model import Compile

# A virtual architecture, and the code that is made of it: ("compute_90a", "sm_90a").
Code = tuple[str, str]


def fitted(job: Compile, target: str, cuda: Cuda) -> Compile:
    """`job`, of the target called `target`, for the user's GPUs if any were named or found."""
    if not cuda.architectures_requested:
        return job
    own, rest = nvcc_flags.split_targets(job.flags)
    own = [each for each in own if _architecture(each).number in cuda.known_architectures]
    wanted = architectures.parse(";".join(cuda.architectures))
    if _is_for_one_architecture(own, f"{target} {job.source.name}"):
        chosen = own
    else:
        chosen = [code for gpu in wanted for code in _codes_for(gpu, own)]
    flags = (f"-gencode=arch={virtual},code={code}" for virtual, code in dict.fromkeys(chosen))
    return replace(job, flags=(*rest, *flags))


def announce(target: str, jobs: Iterable[Compile], ctx: BuildContext) -> None:
    """Say, before anything is compiled, which GPUs the kernels are for and what that costs."""
    cuda = ctx.kit.cuda
    for flags in dict.fromkeys(job.flags for job in jobs if job.language == "cuda"):
        assert cuda is not None
        has_own = bool(nvcc_flags.split_targets(flags)[0])
        codes = nvcc_flags.split_targets(nvcc_flags.read(flags, cuda).targets)[0]
        if not codes:
            # nvcc's own words, such as -arch=all.
            continue
        listed = _spelt(codes)
        is_projects = has_own and not cuda.architectures_requested
        origin = "the project's own list" if is_projects else cuda.architectures_origin
        wanted = architectures.parse(";".join(cuda.architectures))
        asked = architectures.spelt(wanted)
        serving = f" to serve {asked}" * (cuda.architectures_requested and asked != listed)
        line = f"kernels are compiled for {listed}{serving}, from {origin}"
        unserved = [gpu for gpu in wanted if not any(_serves(code, gpu) for code in codes)]
        if (
            cuda.architectures_requested
            and has_own
            and unserved
            and not _has_ptx_for(codes, unserved)
        ):
            line = (
                f"{target} is written for {listed} alone, so it is left as it is, and will not "
                f"run on {architectures.spelt(unserved)}."
            )
            fix = "Nothing is wrong if the package picks its extensions by the GPU that it finds."
            ctx.note(finding("gpu-arch-unsupported", line, fix=fix, severity="note"))
        elif origin.endswith("own list") and (count := listed.count(";") + 1) > 1:
            message = (
                f"No GPU was named, so kernels are compiled for {origin}: {listed}. "
                f"That takes up to {count} times as long as for one."
            )
            fix = "Name yours, as in --cuda-architectures 8.6, or leave them out with --no-kernels."
            ctx.note(finding("no-gpu-visible-at-build", message, fix=fix, severity="note"))
            line = f"{message} {fix}"
        ctx.once(line, lambda: progress.say(line))  # noqa: B023


def _is_for_one_architecture(own: Sequence[Code], names: str) -> bool:
    """It uses what only that GPU has, or is named after it."""
    found = {replace(_architecture(each), ptx=False) for each in own}
    if len(found) != 1:
        return False
    (only,) = found
    return bool(only.variant or re.search(rf"(?i)sm_?{only.number}", names))


def _codes_for(gpu: Architecture, own: Sequence[Code]) -> list[Code]:
    serving = [each for each in own if _serves(each, gpu)]
    best = max((_architecture(each).number for each in serving), default=None)
    name = f"{gpu.number}{gpu.variant}"
    # With its PTX and its code for link-time optimisation, if the project has those.
    kept = [each for each in own if _architecture(each).number == best]
    kept = kept or [(f"compute_{name}", f"sm_{name}")]
    portable = (virtual for virtual, _ in kept if virtual[-1].isdigit())
    return [*kept, *((virtual, virtual) for virtual in portable if gpu.ptx)]


def _serves(code: Code, gpu: Architecture) -> bool:
    """Machine code runs on the later GPUs of its family, unless its name ends in "a"."""
    made = _architecture(code)
    if made.ptx or (gpu.variant and made.variant != gpu.variant):
        return False
    if made.variant == "a":
        return made.number == gpu.number
    return made.number // 10 == gpu.number // 10 and made.number <= gpu.number


def _has_ptx_for(codes: Iterable[Code], gpus: Iterable[Architecture]) -> bool:
    portable = [each for each in map(_architecture, codes) if each.ptx and not each.variant]
    return all(any(each.number <= gpu.number for each in portable) for gpu in gpus)


def _architecture(code: Code) -> Architecture:
    kind, _, name = code[1].partition("_")
    return Architecture(int(name.rstrip("af")), name.lstrip("0123456789"), kind == "compute")


def _spelt(codes: Iterable[Code]) -> str:
    return architectures.spelt(architectures.parse(architectures.spelt(map(_architecture, codes))))
