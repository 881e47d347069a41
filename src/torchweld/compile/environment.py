"""What environment variables add to a compiler's or a linker's command.

They become arguments, where the cache sees them. The user's own describe this machine, so a cross
build heeds only those for nvcc and those that the project sets.
"""

import os
from collections import ChainMap
from collections.abc import Mapping
from itertools import dropwhile
from pathlib import Path

from torchweld.kit import shell
from torchweld.kit.cuda import architectures
from torchweld.kit.model import Kit
from torchweld.project.model import Command
from torchweld.toolchain import nvcc_flags
from torchweld.toolchain.flags import split
from torchweld.toolchain.model import Language

_FOR_NVCC = ("NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS")


def compile_flags(
    language: Language, kit: Kit, command: Command | None
) -> tuple[list[str], list[str]]:
    """The flags that go before the project's own, and those that go after them."""
    variables, is_c = _variables(kit, command), language == "c"

    def words(*names: str) -> list[str]:
        return [word for name in names for word in split(variables.get(name, ""))]

    is_windows = kit.platform.is_windows
    paths = ["CPATH", "C_INCLUDE_PATH" if is_c else "CPLUS_INCLUDE_PATH"]
    folders = [f"-I{each}" for each in _folders(variables, ["INCLUDE"] if is_windows else paths)]
    before, after = (words("CL"), words("_CL_")) if is_windows else ([], [])
    if language == "cuda":
        named = variables.get("NVCC_CCBIN")
        first = [*(["-ccbin", named] if named else []), *words("NVCC_PREPEND_FLAGS")]
        listed = dict(command.variables if command else ()).get("TORCH_CUDA_ARCH_LIST", "native")
        if command and listed != "native" and not nvcc_flags.split_targets(command.flags)[0]:
            first += nvcc_flags.gencode(map(str, architectures.parse(listed, kit.torch)))
        for_host = (f"-Xcompiler={each}" for each in (*before, *after))
        return [*first, *for_host], [*words("NVCC_APPEND_FLAGS"), *folders]
    if is_windows:
        return before, [*after, *folders]
    names = ["CFLAGS", *([] if is_c else ["CXXFLAGS"])]
    if command is None:
        compiler = shell.words(variables.get("CC" if is_c else "CXX", ""))
        options = dropwhile(lambda word: not word.startswith("-"), compiler)
        return [*options, *words("CPPFLAGS", *names)], folders
    # The stock tools read only one of the two for a C++ file, and drop Python's -O3 for it.
    of_user = [words(name) for name in names if name not in dict(command.variables)]
    added = [word for each in of_user if set(each).isdisjoint(command.flags) for word in each]
    if any(of_user) and not any(flag.startswith("-O") for flag in (*added, *command.flags)):
        added += ["-O3", "-ffp-contract=off"]
    return added, folders


def link_flags(kit: Kit, command: Command | None) -> list[str]:
    names = ["LINK", "_LINK_"] if kit.platform.is_windows else [] if command else ["LDFLAGS"]
    return [word for name in names for word in split(_variables(kit, command).get(name, ""))]


def library_dirs(kit: Kit, command: Command | None) -> list[Path]:
    return _folders(_variables(kit, command), [kit.platform.system.linker_variable])


def _variables(kit: Kit, command: Command | None) -> Mapping[str, str]:
    for_nvcc = {name: os.environ[name] for name in _FOR_NVCC if name in os.environ}
    of_project = dict(command.variables if command else ())
    return ChainMap(of_project, for_nvcc if kit.platform.is_cross else os.environ)


def _folders(variables: Mapping[str, str], names: list[str]) -> list[Path]:
    """Of search paths, less those of a developer prompt and the system's own."""
    return [
        Path(each).absolute()
        for name in names
        for each in variables.get(name, "").split(os.pathsep)
        if each and each != "/usr/include" and not shell.is_of_msvc(each)
    ]
