"""The programs and variables with which CMake and a project's own commands run."""

import json
import os
import re
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

from torchweld.base import cache
from torchweld.frontends.cmake import toolchain_file
from torchweld.kit import shell
from torchweld.kit.model import Kit
from torchweld.target.platform import Platform

# They would change the generator, compiler or destination behind the kit's back.
_DECIDED = re.compile(
    r"CMAKE_(GENERATOR.*|.*_LAUNCHER|INSTALL_.*|CONFIG.*|BUILD_TYPE)|DESTDIR|CC|CXX|RC|_?CL_?"
    r"|CUDA(CXX|HOSTCXX|ARCHS)"
)
# They describe this machine.
_NOT_FOR_CROSS = re.compile(
    r"(C|CXX|CPP|LD|CUDA)FLAGS|CMAKE_(PREFIX|INCLUDE|LIBRARY)_PATH|C(_INCLUDE_|PLUS_INCLUDE_)?PATH"
)
# CMake 4 refuses a project that asks for less. A toolchain file is read too late to say so.
OLD_PROJECTS = {"CMAKE_POLICY_VERSION_MINIMUM": "3.5"}


def cmake() -> Path:
    # Found without importing the package, which takes as long as a build with nothing to do.
    spec = find_spec("cmake")
    assert spec is not None and spec.origin is not None
    return Path(spec.origin).parent / "data/bin" / Platform.host().executable("cmake")


def ninja() -> Path:
    import ninja

    # `pip install --target` leaves it beside the package, where the package does not look.
    folder = ninja.BIN_DIR or str(Path(ninja.__file__).parent.parent / "bin")
    return Path(folder, Platform.host().executable("ninja"))


def inherited(kit: Kit) -> dict[str, str]:
    misleading = shell.misleading(kit.platform)
    return OLD_PROJECTS | {
        name: value
        for name, value in os.environ.items()
        if not (name in misleading or _DECIDED.fullmatch(name))
        and not (kit.platform.is_cross and _NOT_FOR_CROSS.fullmatch(name))
    }


def search_first(folder: Path, kit: Kit, sites: Sequence[Path] = ()) -> dict[str, list[Path]]:
    """What goes at the front of each search path. `folder` is the toolchain file's."""
    programs = [toolchain_file.host_python(kit).parent, cmake().parent, ninja().parent]
    if kit.msvc and not kit.platform.is_cross:
        programs += [*kit.msvc.program_dirs, kit.torch.lib_dir]
    has_torch = not kit.platform.is_cross and kit.torch.site in kit.python.import_path
    return {
        "PATH": programs,
        "PYTHONPATH": [*([] if has_torch else [_standin(folder, kit)]), *sites],
    }


def extended(variables: dict[str, str], first: dict[str, list[Path]]) -> dict[str, str]:
    return variables | {
        name: os.pathsep.join(filter(None, [*map(str, folders), variables.get(name)]))
        for name, folders in first.items()
        if folders
    }


def _standin(folder: Path, kit: Kit) -> Path:
    torch = kit.torch
    facts = {
        "root": torch.root.as_posix(),
        "tree": torch.tree.as_posix(),
        "link_dirs": [each.as_posix() for each in torch.link_dirs],
        "version": f"{torch.version}+{torch.flavour}",
        "cuda": torch.cuda,
        "cuda_home": kit.cuda.root.as_posix() if kit.cuda else None,
        "cxx11_abi": torch.cxx11_abi,
        "pybind_abi": {f"_PYBIND11_{name}": value for name, value in torch.pybind_abi},
        "suffix": kit.python.extension_suffix(),
        "include": kit.python.include_dir.as_posix(),
        "site": toolchain_file.site(kit).as_posix(),
    }
    source = Path(__file__).with_name("standin.py")
    cache.write(folder / "python/sitecustomize.py", source.read_bytes())
    return cache.write(folder / "python/facts.json", json.dumps(facts, indent=1)).parent
