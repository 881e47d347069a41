"""What an action leaves behind."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from torchweld.base.findings import Finding
from torchweld.base.process import Completed
from torchweld.engine.inputs import Record


@dataclass(frozen=True)
class Result:
    # Files in the cache's store, by name.
    outputs: Mapping[str, Path] = field(default_factory=dict)
    # The files that were read. None if that cannot tell of every change, so nothing is reused.
    inputs: Sequence[Record] | None = ()
    # Any other facts, as JSON values.
    data: Any = None
    # What the tool printed, and what torchweld has to say of it.
    warnings: str = ""
    notes: Sequence[Finding] = ()


class ToolFailed(Exception):
    """A compiler or linker failed; the argument is its output."""


def succeeded(done: Completed, tool: str) -> Completed:
    if not done.ok:
        killed = f"\n{tool}: fatal error: Killed signal terminated program"
        raise ToolFailed(done.output + killed * done.was_killed)
    return done
