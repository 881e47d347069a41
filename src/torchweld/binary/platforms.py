"""Which platform a file is for, from its first bytes."""

from contextlib import suppress
from pathlib import Path

from torchweld.base.findings import TorchweldError
from torchweld.binary import archives, elf, files
from torchweld.target import systems
from torchweld.target.platform import Platform


def platform_of(path: Path) -> Platform | None:
    """Of a program, a shared library or a Linux static library. None for anything else."""
    with suppress(OSError, TorchweldError, ValueError, IndexError):
        head = files.head_of(path)
        if head.startswith(b"MZ"):
            return Platform.WINDOWS
        if files.format_of(head) == "archive":
            head = archives.members(path)[0].read()
        if head.startswith(b"\x7fELF"):
            return Platform.of(systems.LINUX, elf.machine(head))
    return None
