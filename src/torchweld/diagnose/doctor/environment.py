"""What the doctor looks at, and a line of its table."""

import functools
import os
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from torchweld.base.findings import TorchweldError
from torchweld.binary.images import Image, read_image
from torchweld.kit.machine import Machine
from torchweld.kit.model import KitRequest, Python, Torch
from torchweld.target.platform import Platform

_BINARY_IN_RECORD = re.compile(rb'^"?([^,\n]*\.(?:dll|pyd|so[.\d]*))"?,', re.M | re.I)


class Row(NamedTuple):
    part: str
    state: Literal["used", "found", "passed over", "to fetch", "missing", "passed", "failed"]
    name: str = ""
    # Where it is, or why it was passed over.
    detail: str = ""


@dataclass
class Environment:
    machine: Machine
    request: KitRequest
    platform: Platform
    # None when a build would have to fetch it.
    python: Python | None
    torch: Torch | None
    free_memory: int
    memory_per_job: int

    @property
    def is_native(self) -> bool:
        return self.platform is self.machine.host

    @property
    def python_homes(self) -> list[Path]:
        """The environment, and the installation that it was made from."""
        if self.python is None:
            return []
        folder = self.python.executable.parent
        own = folder.parent if folder.name.lower() in ("bin", "scripts") else folder
        return list(dict.fromkeys((own, self.python.lib_dir.parent)))

    @functools.cached_property
    def package_binaries(self) -> dict[Path, list[str]]:
        """For the dist-info folder of each package but torch, its libraries and modules."""
        sites = [*(self.python.import_path if self.python else ())]
        sites += [self.torch.site] if self.torch and self.torch.site else []
        found = {}
        for record in (each for at in dict.fromkeys(sites) for each in at.glob("*-info/RECORD")):
            with suppress(OSError):
                if not record.parent.name.startswith("torch-"):
                    names = _BINARY_IN_RECORD.findall(record.read_bytes())
                    found[record.parent] = [os.fsdecode(name) for name in names]
        return {info: names for info, names in found.items() if names}

    def copies_of(self, pattern: str) -> list[Path]:
        """The libraries with such a name that other packages bring."""
        return [
            info.parent / name
            for info, names in self.package_binaries.items()
            for name in names
            if re.fullmatch(pattern, name.rpartition("/")[2], re.IGNORECASE)
        ]


def image_of(path: Path) -> Image | None:
    try:
        return read_image(path)
    except (OSError, TorchweldError):
        return None
