"""What a command hands back: artifacts and findings."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

Severity = Literal["error", "warning", "note"]
ArtifactKind = Literal["wheel", "executable", "shared", "static"]


@dataclass(frozen=True)
class Finding:
    id: str
    severity: Severity
    message: str
    evidence: tuple[str, ...] = ()
    fix: str = ""

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> "Finding":
        """The reverse of `dataclasses.asdict` and a round trip through JSON."""
        return cls(**{**fields, "evidence": tuple(fields["evidence"])})


@dataclass(frozen=True)
class Artifact:
    path: Path
    kind: ArtifactKind


@dataclass
class Result:
    artifacts: list[Artifact] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    # Further top-level keys of the JSON output.
    extra: dict[str, object] = field(default_factory=dict)


def has_error(findings: Iterable[Finding]) -> bool:
    return any(finding.severity == "error" for finding in findings)


class TorchweldError(Exception):
    """A failure that its findings explain. It reaches the user without a traceback."""

    def __init__(self, *findings: Finding) -> None:
        super().__init__(*findings)
        self.findings = findings

    def __str__(self) -> str:
        return "\n".join(map(as_text, self.findings))


class UsageError(TorchweldError):
    """The command was called wrongly: exit status 2."""


def as_text(finding: Finding) -> str:
    lines = [f"{finding.severity}[{finding.id}]: {finding.message}"]
    lines += [f"    {line}" for entry in finding.evidence for line in entry.splitlines()]
    if finding.fix:
        lines.append(f"  fix: {finding.fix}")
    return "\n".join(lines)
