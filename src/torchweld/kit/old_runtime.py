"""Make a new GCC link binaries that load with an old system's C++ runtime.

The manylinux images do the same: a binary takes from the shared libstdc++ all that the old one has,
and carries a private copy of the rest. So locales, streams and exceptions keep one state.
"""

import re
from collections.abc import Container
from pathlib import Path

from torchweld.base import cache, process
from torchweld.binary import archives, elf_edits
from torchweld.causes import failure
from torchweld.kit.model import Gcc

# From GCC 13, <iostream> names this function and leaves it to the library to set up std::cout.
# An old library waits to be asked.
_STREAMS_MARK = "_ZSt21ios_base_library_initv"
_STREAMS = """
#include <ios>
namespace std { [[gnu::visibility("hidden")]] void ios_base_library_init() {} }
[[gnu::init_priority(90)]] static std::ios_base::Init streams;
"""


def limit(gcc: Gcc, allowed: Container[str], nonshared: str) -> None:
    """Change a fetched `gcc`, so that every link through it needs only the `allowed` versions."""
    folder = own = gcc.install_dir
    if not (own / "libgcc_s.so.1").exists():
        # Where conda-forge kept a GCC's own libraries before release 13.
        own = folder.parents[3] / folder.parent.name / "lib"
    # Its libgcc_s.so is a script that already goes on to libgcc.a.
    _limit_shared(own / "libgcc_s.so.1", folder / "libgcc_s.so.1", allowed)
    shared = _limit_shared(own / "libstdc++.so", folder / "libstdc++_shared.so", allowed)
    _write_nonshared(gcc, folder / nonshared, {*shared, _STREAMS_MARK})
    (folder / "libstdc++.so").unlink()
    cache.write(folder / "libstdc++.so", f"GROUP ( libstdc++_shared.so {nonshared} )\n")
    # conda's GCC would write its own folder into each binary.
    specs = (folder / "specs").read_bytes()
    cache.write(folder / "specs", re.sub(rb"%\{!static:-rpath [^}]*\}", b"", specs))


def _limit_shared(source: Path, target: Path, allowed: Container[str]) -> set[str]:
    library, offered = elf_edits.limit_versions(source.read_bytes(), allowed)
    target.unlink(missing_ok=True)
    cache.write(target, library)
    return offered


def _write_nonshared(gcc: Gcc, target: Path, imported: Container[str]) -> None:
    whole = gcc.install_dir / "libstdc++.a"
    archive = bytearray(whole.read_bytes())
    for member in archives.members(whole):
        edited = elf_edits.keep_private(member.read(), imported)
        archive[member.offset : member.offset + member.size] = edited
    cache.write(target, bytes(archive))
    with cache.scratch() as scratch:
        source, unit = cache.write(scratch / "streams.cpp", _STREAMS), scratch / "streams.o"
        _run([gcc.cxx, "-w", "-O2", "-fPIC", "-c", source, "-o", unit])
        # This also writes the archive's index anew.
        _run([_tool(gcc, "ar"), "rsD", target, unit])
    # Its debug information would add megabytes to each binary.
    _run([_tool(gcc, "strip"), "--strip-debug", "-D", target])


def _tool(gcc: Gcc, name: str) -> Path:
    return gcc.cxx.with_name(gcc.cxx.name.replace("g++", name))


def _run(command: process.Command) -> None:
    if not (done := process.run(command)).ok:
        raise failure(
            "download-failed",
            f"The {Path(command[0]).name} that was fetched does not run here.",
            evidence=done.output.splitlines()[-4:],
            fix="Build on a Linux with glibc 2.28 or later.",
        )
