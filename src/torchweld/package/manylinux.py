"""Hold the binaries that are delivered against the manylinux policies."""

from collections.abc import Mapping
from pathlib import Path

from torchweld.binary import files
from torchweld.binary.images import read_image
from torchweld.causes import failure
from torchweld.target import manylinux
from torchweld.target.processors import Processor


def tag(members: Mapping[str, Path], processor: Processor, wanted: str | None) -> str | None:
    """That of the glibc which is `wanted`, or else the oldest that `members` allow, if any."""
    needs = _versions_needed(members)
    if wanted is None:
        wanted = manylinux.oldest_for(set().union(*needs.values()), processor)
        return wanted and f"manylinux_{wanted}_{processor.name}"
    for name, versions in needs.items():
        if forbidden := manylinux.beyond(wanted, versions, processor):
            raise failure(
                "glibc-too-old",
                f"{name} was built on a newer system than manylinux_{wanted} allows.",
                evidence=[f"It needs {', '.join(sorted(forbidden))}."],
                fix="Build that library with the project, or leave out --manylinux and its key.",
            )
    return f"manylinux_{wanted}_{processor.name}"


def _versions_needed(members: Mapping[str, Path]) -> dict[str, set[str]]:
    """By member, and only of the libraries that the system must supply."""
    own = {Path(name).name for name in members}
    return {
        name: {
            version
            for library, versions in read_image(path).versions_needed.items()
            if library not in own
            for version in versions
        }
        for name, path in members.items()
        if files.head_of(path).startswith(b"\x7fELF")
    }
