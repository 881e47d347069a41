"""Run cicc and ptxas on files that are handed to them, on any machine that has the toolkit."""

import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

from torchweld.base import cache, process
from torchweld.base.process import Completed

# cicc also writes these, which no later step reads.
_UNUSED = ("cudafe1.c", "cudafe1.gpu")


class Toolkit(NamedTuple):
    # As nvcc prints it: "13.0.88".
    release: str
    # Of its programs' content.
    identity: str


class DeviceCommand(NamedTuple):
    """It names its files without a folder, and reads no others."""

    program: str
    arguments: tuple[str, ...]
    # By file name.
    inputs: Mapping[str, bytes]


class Outcome(NamedTuple):
    done: Completed
    outputs: dict[str, bytes]


def program(nvcc: Path, name: str) -> Path:
    """One of the toolkit's, which nvcc finds from where it lies."""
    tops = (nvcc.parent.parent, nvcc.resolve().parent.parent)
    paths = [top / folder / (name + nvcc.suffix) for top in tops for folder in ("bin", "nvvm/bin")]
    return next(filter(Path.is_file, paths), paths[0])


def identity(nvcc: Path) -> str:
    """Equal for two toolkits only if they make the same code."""
    cicc = program(nvcc, "cicc").resolve()
    nvvm = cicc.parent.parent
    libraries = (
        *nvvm.glob("libdevice/*.bc"),
        *nvvm.glob("lib64/*.so*"),
        *nvvm.glob("bin/**/*.dll"),
    )
    return cache.key(sorted({*map(cache.file_digest, (cicc, program(nvcc, "ptxas"), *libraries))}))


def run(
    command: DeviceCommand,
    nvcc: Path,
    start: Callable[[process.Command, Path], Completed],
) -> Outcome:
    with cache.scratch() as folder:
        for name, content in command.inputs.items():
            (folder / name).write_bytes(content)
        done = start([program(nvcc, command.program), *command.arguments], folder)
        made = (
            e
            for e in folder.iterdir()
            if e.name not in command.inputs and not e.name.endswith(_UNUSED)
        )
        # With -lineinfo, cicc puts its working folder before the names of the project's files.
        here = re.compile(rb'(?m)^(\s*\.file\s+\d+ ")[^"]*%b' % folder.name.encode())
        return Outcome(done, {e.name: here.sub(rb"\1.", e.read_bytes()) for e in made if done.ok})
