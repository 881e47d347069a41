"""Find the system's GCCs, whose C++ library every Linux build uses."""

import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from torchweld.kit import shell
from torchweld.kit.candidates import Candidate, Flaw, distinct, newest_first
from torchweld.kit.machine import Machine
from torchweld.kit.model import Gcc, numbers

# The first releases that accept -std=c++17 and -std=c++20 with a library that torch can use.
_OLDEST = {17: 9, 20: 10}
_COMPILER = re.compile(r"(.*-)?(gcc|g\+\+|cc|c\+\+|clang(\+\+)?)(-[\d.]+)?")


def installed(machine: Machine, cxx_standard: int) -> Iterator[Candidate[Gcc]]:
    """CXX, then g++, then the others from the newest down. Each is asked only when reached."""
    programs = (Candidate(None, "", path, origin) for path, origin in _programs(machine))
    for each in distinct(programs):
        # A launcher's link in place of g++ would hide an upgrade of the compiler behind it.
        if each.path.resolve().name in shell.LAUNCHERS:
            continue
        if gcc := describe(each.path, machine):
            flaw = _foreign(gcc, machine) or _flaw(gcc, cxx_standard)
            yield Candidate(gcc, f"g++ {gcc.version}", gcc.cxx, each.origin, flaw)


def describe(cxx: Path, machine: Machine) -> Gcc | None:
    """None when `cxx` is not a GCC for Linux."""

    def ask(question: str) -> str:
        return machine.ask([cxx, question], ()).strip()

    if "Free Software" not in ask("--version") or "linux" not in ask("-dumpmachine"):
        return None
    cc = cxx.with_name(cxx.name.replace("g++", "gcc").replace("c++", "cc"))
    install_dir = Path(os.path.normpath(ask("-print-libgcc-file-name"))).parent
    # Before GCC 7, only -dumpversion exists.
    return Gcc(cxx, cc, ask("-dumpfullversion") or ask("-dumpversion"), install_dir)


def _programs(machine: Machine) -> Iterator[tuple[Path, str]]:
    for variable in ("CXX", "CUDAHOSTCXX"):
        for word in shell.words(machine.variable(variable)):
            if "++" in Path(word).name:
                yield from ((program, variable) for program in machine.on_path(word))
    for name in ("g++", "c++"):
        yield from ((program, "PATH") for program in machine.on_path(name))
    for folder in machine.folders():
        yield from ((program, "PATH") for program in newest_first(folder, "g++-"))
    for folder in newest_first(machine.root / "opt/rh", "gcc-toolset-"):
        yield folder / "root/usr/bin/g++", "a standard folder"


def _foreign(gcc: Gcc, machine: Machine) -> Flaw | None:
    triple = machine.ask([gcc.cxx, "-dumpmachine"], ()).strip()
    if triple.startswith(machine.host.processor.name):
        return None
    return Flaw("gcc-not-installed", f"compiles for {triple}")


def _flaw(gcc: Gcc, cxx_standard: int) -> Flaw | None:
    oldest = _OLDEST[cxx_standard]
    if numbers(gcc.version) >= (oldest,):
        return None
    return Flaw(
        "compiler-too-old",
        f"is too old for the C++{cxx_standard} of torch's headers",
        f"Install g++ {oldest} or later beside it: `apt install g++-12`.",
    )


def other_than_default(word: str, gcc: Gcc) -> Path | None:
    """The compiler that `word` names, unless it is absent, or `gcc` stands for it."""
    # No compiler of this machine's knows the sysroot.
    found = None if gcc.sysroot else shutil.which(word)
    if found is None or Path(found).resolve().name in shell.LAUNCHERS:
        return None
    usual = (shutil.which(name) for name in ("cc", "c++", "gcc", "g++"))
    is_default = Path(found).resolve() in {
        Path(e).resolve() for e in (gcc.cxx, gcc.cc, *usual) if e
    }
    return None if is_default else Path(found).absolute()


def is_wrapper(program: Path) -> bool:
    """Whether it is something other than GCC or clang themselves, such as mpicxx or a script."""
    real = program.resolve()
    with real.open("rb") as file:
        return file.read(2) == b"#!" or not _COMPILER.fullmatch(real.name)
