"""Which kits a matrix asks for, and which of them one artifact serves."""

import itertools
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from torchweld.base.findings import UsageError
from torchweld.causes import finding
from torchweld.kit.model import KitRequest, numbers
from torchweld.kit.torch import is_version
from torchweld.project.description import Description
from torchweld.project.settings import Settings
from torchweld.target.platform import Platform

AXES = ("platform", "torch", "python", "cuda")
# GitHub Actions runs no larger matrix.
MAX_COMBINATIONS = 256


@dataclass(frozen=True)
class Combination:
    """None stands for the environment's own."""

    platform: str | None = None
    torch: str | None = None
    python: str | None = None
    cuda: str | None = None

    def chosen(self) -> dict[str, str]:
        return {axis: value for axis in AXES if (value := getattr(self, axis))}

    @property
    def label(self) -> str:
        return ", ".join(
            value if axis == "platform" else f"{axis} {value}"
            for axis, value in self.chosen().items()
        )

    @property
    def folder_name(self) -> str:
        return re.sub(r"[^\w.+]+", "-", self.label).strip("-.")[-100:] or "default"

    def request(self, common: KitRequest) -> KitRequest:
        platform = Platform(self.platform) if self.platform else None
        return replace(
            common, platform=platform, torch=self.torch, python=self.python, cuda=self.cuda
        )


def expand(given: Mapping[str, Sequence[str]], settings: Settings) -> list[Combination]:
    """Every combination. An axis on the command line replaces that axis of the project."""
    axes = [dict.fromkeys(given.get(axis) or getattr(settings.matrix, axis)) for axis in AXES]
    values = itertools.product(*(list(axis) or [None] for axis in axes))
    combinations = [Combination(*each) for each in itertools.islice(values, MAX_COMBINATIONS + 1)]
    if len(combinations) > MAX_COMBINATIONS:
        message = f"The matrix has more than the limit of {MAX_COMBINATIONS} combinations."
        raise UsageError(finding("bad-usage", message, fix="Build one --torch at a time."))
    return combinations


def grouped(combinations: Sequence[Combination], project: Description) -> list[list[Combination]]:
    """Those that one wheel serves, since it keeps to a stable ABI; each group oldest first."""
    targets = list(project.settings.targets.values()) if project.kind == "declarative" else []
    if not targets or any(target.kind == "executable" for target in targets):
        return [[each] for each in combinations]
    oldest_python = _floor([each.abi3 for each in targets if each.kind == "extension"])
    oldest_torch = _floor([each.stable_abi for each in targets])
    groups: dict[Combination, list[Combination]] = {}
    for each in combinations:
        key = replace(each, python="any") if _reaches(each.python, oldest_python) else each
        if _reaches(each.torch, oldest_torch):
            key = replace(key, torch="any+" + (each.torch or "").partition("+")[2])
        groups.setdefault(key, []).append(each)
    return [
        sorted(group, key=lambda each: (numbers(each.torch or ""), numbers(each.python or "")))
        for group in groups.values()
    ]


def _floor(releases: Sequence[str | None]) -> tuple[int, ...] | None:
    """The oldest release that all targets work with, if they all name one."""
    return max(map(numbers, filter(None, releases))) if releases and all(releases) else None


def _reaches(wanted: str | None, floor: tuple[int, ...] | None) -> bool:
    return bool(floor and wanted and is_version(wanted) and numbers(wanted) >= floor)
