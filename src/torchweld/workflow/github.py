"""A matrix as the jobs of a GitHub Actions workflow."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from torchweld.base import progress
from torchweld.base.findings import UsageError
from torchweld.causes import failure, finding
from torchweld.kit import python as pythons
from torchweld.kit import torch as torches
from torchweld.project.description import Description
from torchweld.target.manylinux import OLDEST
from torchweld.target.platform import Platform
from torchweld.workflow.combinations import Combination, grouped

_RUNNERS = {
    Platform.LINUX: "ubuntu-24.04",
    Platform.LINUX_AARCH64: "ubuntu-24.04-arm",
    Platform.WINDOWS: "windows-2022",
}
_LOOKUPS_AT_ONCE = 8


def strategy(
    project: Description, combinations: Sequence[Combination], manylinux: str | None = None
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
    for job in (each for each in jobs if not Platform(each["platform"]).is_windows):
        job["manylinux"] = manylinux or project.settings.manylinux or OLDEST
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
