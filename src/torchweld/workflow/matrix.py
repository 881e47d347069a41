"""Build a project for many kits at once, on one budget of compilers."""

import filecmp
import functools
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from torchweld.base import files, progress
from torchweld.base.findings import Artifact, Finding, Result, TorchweldError, has_error
from torchweld.causes import finding
from torchweld.engine import eviction, resources, scheduler
from torchweld.project.description import describe
from torchweld.workflow.build import build
from torchweld.workflow.combinations import AXES, Combination, grouped
from torchweld.workflow.options import BuildOptions

_REASONS_TO_SKIP = ("torch-not-published", "platform-not-supported")
# Beyond the builds that compile, a few more fetch, read or audit.
_SPARE_BUILDS = 2


@dataclass
class Outcome:
    combination: Combination
    status: Literal["built", "covered", "skipped", "failed"]
    artifacts: list[Artifact] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)

    @property
    def reason(self) -> str:
        errors = (each.message for each in self.findings if each.severity == "error")
        return next(errors, "").partition("\n")[0]


class _Uncounted(progress.Listener):
    """Passes all on but each build's count of its own files, which would contradict the others."""

    def __init__(self, outer: progress.Listener) -> None:
        for name in ("started", "finished", "said", "ran", "pause"):
            setattr(self, name, getattr(outer, name))


def build_matrix(options: BuildOptions, combinations: Sequence[Combination]) -> list[Outcome]:
    """An outcome for each combination, in order. One failure does not stop the others."""
    project = describe(options.path)
    groups = grouped(combinations, project)
    # A setup.py or CMake may write files for one torch into the project, so those take turns.
    at_once = 1
    if project.kind == "declarative":
        at_once = (
            resources.job_count(resources.BYTES_PER_JOB["clang"], options.jobs) + _SPARE_BUILDS
        )
    display = progress.listener
    with eviction.lease(), progress.listening(_Uncounted(display)):
        builds = [functools.partial(_build_group, options, group) for group in groups]
        results = scheduler.side_by_side(builds, at_once, display.counted)
    outcomes = {each.combination: each for result in results for each in result}
    ordered = [outcomes[each] for each in combinations]
    _gather_wheels(ordered, options.output)
    return ordered


def _build_group(options: BuildOptions, group: Sequence[Combination]) -> list[Outcome]:
    """The first combination that exists is built, and serves the rest."""
    outcomes: list[Outcome] = []
    for combination in group:
        if not outcomes or outcomes[-1].status == "skipped":
            outcomes.append(_build_one(options, combination))
        else:
            last = outcomes[-1]
            status: Literal["covered", "failed"] = "covered" if last.artifacts else "failed"
            outcomes.append(Outcome(combination, status, last.artifacts, last.findings))
    return outcomes


def _build_one(options: BuildOptions, combination: Combination) -> Outcome:
    own = replace(
        options,
        request=combination.request(options.request),
        output=options.output / combination.folder_name,
        # An editor can use only one.
        write_compile_commands=False,
    )
    try:
        result = build(own)
    except TorchweldError as error:
        result = Result(findings=list(error.findings))
    if not has_error(result.findings):
        return Outcome(combination, "built", result.artifacts, result.findings)
    is_skipped = result.findings[0].id in _REASONS_TO_SKIP
    return Outcome(combination, "skipped" if is_skipped else "failed", [], result.findings)


def _gather_wheels(outcomes: Sequence[Outcome], output: Path) -> None:
    """Move wheels up into `output`, except those of one name that are for different torches."""
    namesakes: dict[str, list[tuple[Path, Combination]]] = defaultdict(list)
    for outcome in outcomes:
        for artifact in outcome.artifacts if outcome.status == "built" else ():
            if artifact.kind == "wheel":
                namesakes[artifact.path.name].append((artifact.path, outcome.combination))
    moved: dict[Path, Path] = {}
    for name, wheels in namesakes.items():
        first, its_kit = wheels[0]
        # Builds for two Pythons share a name only as abi3 wheels, and then either serves both.
        if all(
            replace(kit, python=its_kit.python) == its_kit or filecmp.cmp(first, path, False)
            for path, kit in wheels[1:]
        ):
            moved |= {path: output / name for path, _ in reversed(wheels)}
    for path, target in moved.items():
        files.rename(path, target)
        with suppress(OSError):
            path.parent.rmdir()
    for outcome in outcomes:
        outcome.artifacts = [
            replace(each, path=moved.get(each.path, each.path)) for each in outcome.artifacts
        ]


def result_of(outcomes: Sequence[Outcome]) -> Result:
    """Each finding once, errors first, with the combinations that it concerns."""
    concerned: dict[Finding, list[str]] = defaultdict(list)
    anything_tried = any(outcome.status != "skipped" for outcome in outcomes)
    for outcome in outcomes:
        found = outcome.findings
        if outcome.status == "skipped" and anything_tried:
            message = f"Skipped: {outcome.reason}"
            found = [finding(found[0].id, message, fix="", severity="note")]
        for each in found:
            concerned[each].append(f"for {outcome.combination.label}")
    findings = [
        replace(each, evidence=(*each.evidence, *labels)) if len(labels) < len(outcomes) else each
        for each, labels in concerned.items()
    ]
    rows = [
        {
            **each.combination.chosen(),
            "status": each.status,
            "reason": each.reason,
            "artifacts": [artifact.path for artifact in each.artifacts],
        }
        for each in outcomes
    ]
    return Result(
        list(dict.fromkeys(artifact for each in outcomes for artifact in each.artifacts)),
        sorted(findings, key=lambda each: each.severity != "error"),
        {"matrix": rows},
    )


def table(outcomes: Sequence[Outcome]) -> str:
    axes = [axis for axis in AXES if axis in outcomes[0].combination.chosen()]
    rows = [[*axes, "result", ""]]
    for each in outcomes:
        detail = each.reason or ", ".join(artifact.path.name for artifact in each.artifacts)
        rows.append([*each.combination.chosen().values(), each.status, detail])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
