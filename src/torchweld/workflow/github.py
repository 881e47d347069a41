"""A matrix as the jobs of a GitHub Actions workflow."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from torchweld.base import progress
from torchweld.base.findings import UsageError
from torchweld.causes import failure, finding
from torchweld.kit import python as pythons
from torchweld.kit import torch as torches
from torchweld.project.description import Description
from torchweld.target.platform import Platform
from torchweld.workflow.combinations import Combination, grouped

# A Linux wheel needs the glibc that it was built on, so the oldest image that is not being
# retired reaches most people.
_RUNNERS = {Platform.LINUX: "ubuntu-24.04", Platform.WINDOWS: "windows-2022"}
_LOOKUPS_AT_ONCE = 8


def strategy(
    project: Description, combinations: Sequence[Combination]
) -> dict[str, list[dict[str, str]]]:
    """The value of `strategy.matrix`: a job for each wheel that can be built."""
    for combination in combinations:
        for axis, value in (("torch", combination.torch), ("python", combination.python)):
            if value and not torches.is_version(value):
                message = f"{axis} {value} is a path, which GitHub's machines do not have."
                raise UsageError(finding("bad-usage", message, fix="Name a version instead."))
    with ThreadPoolExecutor(_LOOKUPS_AT_ONCE) as executor:
        jobs = list(filter(None, executor.map(_job_of, grouped(combinations, project))))
    if not jobs:
        raise failure("torch-not-published", "torch ships none of the matrix's combinations.")
    return {"include": jobs}


def _job_of(group: Sequence[Combination]) -> dict[str, str] | None:
    for each in group:
        platform = Platform(each.platform) if each.platform else Platform.host()
        python = each.python or pythons.active().version
        if each.torch and not torches.is_published(each.torch, each.cuda, platform, python):
            progress.say(f"skipped {each.label}: torch does not ship it")
            continue
        whole = Combination(platform.value, each.torch, python, each.cuda)
        return {
            "name": whole.folder_name,
            "os": _RUNNERS[platform],
            **whole.chosen(),
            "options": " ".join(f"--{axis} {value}" for axis, value in whole.chosen().items()),
        }
    return None
