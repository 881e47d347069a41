"""What a linker is asked to do, in no linker's spelling."""

import re
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from torchweld.base import process
from torchweld.kit import llvm

# Flags for what torchweld decides itself.
OVERRIDDEN = re.compile(r"(?i)-f(openmp|lto|use-ld).*|-l(gomp|omp)|[-/](ltcg|machine|openmp)(:.*)?")


@dataclass(frozen=True)
class Link:
    kind: Literal["shared", "executable"]
    # The name of the file that is made.
    name: str
    # Objects, in the order in which they initialise.
    objects: tuple[Path, ...]
    # Paths, or names that are searched for. Each is used only if something needs it.
    libraries: tuple[Path | str, ...] = ()
    library_dirs: tuple[Path, ...] = ()
    # More libraries, which the repairs leave alone: another binary holds what they register.
    on_demand: tuple[Path | str, ...] = ()
    # Archives of which every member is linked.
    whole_archives: tuple[Path, ...] = ()
    # Linux: shared libraries that are loaded though nothing refers to them.
    kept: tuple[Path | str, ...] = ()
    # Symbols that a DLL exports though its code does not say so: "name" or "name,DATA".
    exports: tuple[str, ...] = ()
    # Asks the repairs to export all that the objects define, as on Linux.
    export_all: bool = False
    # Where a Linux binary looks for its libraries.
    run_paths: tuple[str, ...] = ()
    debug: bool = False
    # Linux: whether unused `libraries` are dropped even where the system's g++ would keep them.
    drops_unused: bool = True
    # Linux: whether sections that nothing refers to may go.
    collects_sections: bool = True
    # As the user wrote them, for GCC or for link.exe.
    flags: tuple[str, ...] = ()
    # Linux: what the project links with in place of the kit's g++.
    program: Path | None = None


def archive(objects: list[Path], output: Path) -> process.Completed:
    """A static library for either platform: the objects decide which."""
    response = output.with_name("members.rsp")
    response.write_text(subprocess.list2cmdline(map(str, objects)), "utf-8")
    return process.run(
        [*llvm.tool("ar"), "--rsp-quoting=windows", "qcD", str(output), f"@{response}"]
    )
