"""What a front end wants handed over. Third-party libraries are added later, and all is audited."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from torchweld.base.findings import ArtifactKind
from torchweld.project.model import Distribution, Target


@dataclass(frozen=True)
class WheelContents:
    distribution: Distribution
    # By path in the wheel.
    binaries: Mapping[str, Path]
    targets: Sequence[Target]
    # Where the libraries that they need may be.
    search_dirs: Sequence[Path]


@dataclass(frozen=True)
class FolderContents:
    name: str
    # By path in the folder.
    files: Mapping[str, Path]
    search_dirs: Sequence[Path]
    # Those of them that the user is told of.
    artifacts: Sequence[tuple[str, ArtifactKind]]


Contents = WheelContents | FolderContents
