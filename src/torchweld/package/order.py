"""What is to be bundled, and what came of it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from torchweld.kit.model import Kit

_LIBRARY = re.compile(r"(?i)\.(dll|pyd|so(\.\d[\w.]*)?)$")


@dataclass(frozen=True)
class Order:
    # Binaries and other files, by their path in the wheel or folder.
    files: Mapping[str, Path]
    kit: Kit
    search_dirs: Sequence[Path] = ()
    # Patterns for libraries that are not to be added, since the target machine has them.
    external: Sequence[str] = ()
    is_wheel: bool = False
    # What the package holds besides, which is left as it is but may be a library that is needed.
    shipped: Mapping[str, Path] = field(default_factory=dict)

    @property
    def shipped_libraries(self) -> dict[str, Path]:
        return {name: path for name, path in self.shipped.items() if _LIBRARY.search(name)}


@dataclass(frozen=True)
class Bundled:
    # All that was given, some with other run paths, and what was added.
    files: dict[str, Path]
    # Those of `files` that are torch's own, or came with it.
    of_torch: frozenset[str]
    # Where this machine has the libraries that were left out on purpose.
    outside_dirs: tuple[Path, ...]
    # The version of the Visual C++ runtime that programs need and were not given.
    lacking_runtime: str | None = None
    # The binaries that were read. None when one was not found, which it may be next time.
    originals: tuple[Path, ...] | None = ()
