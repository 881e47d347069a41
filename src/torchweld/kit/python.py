"""Find or fetch the CPython that a build is for."""

import json
import os
import re
import shutil
import sys
import sysconfig
from dataclasses import replace
from pathlib import Path

from torchweld.base import process
from torchweld.base.findings import UsageError
from torchweld.binary.platforms import platform_of
from torchweld.causes import failure, finding
from torchweld.kit import conda
from torchweld.kit.model import Python
from torchweld.kit.runner import runner_for
from torchweld.target.platform import Platform

_DESCRIBE = """
import json, sys, sysconfig
print(json.dumps([sysconfig.get_python_version(), sys.executable, sysconfig.get_path("include"),
    sys.base_prefix, sys.path, bool(sysconfig.get_config_var("Py_GIL_DISABLED"))]))
"""


def find(wanted: str | None, platform: Platform) -> Python:
    """The Python that `wanted` names: a version, an interpreter, an environment or nothing."""
    if wanted is not None and not re.fullmatch(r"3\.\d+(\.\d+)?", wanted):
        return _at(wanted, platform)
    own = active()
    version = ".".join(wanted.split(".")[:2]) if wanted else own.version
    if own.platform is platform and own.version == version:
        return own
    return fetch(version, platform)


def active() -> Python:
    """The Python that runs torchweld or, if that has no torch, an activated one that has."""
    own = _running()
    activated = os.environ.get("VIRTUAL_ENV") or os.environ.get("CONDA_PREFIX")
    if torch_folder(own) or not activated or Path(activated) == Path(sys.prefix):
        return own
    executable = _interpreter_in(Path(activated))
    other = _describe(executable) if executable else own
    return other if torch_folder(other) else own


def torch_folder(python: Python) -> Path | None:
    """The torch that `python` would import."""
    folders = (entry / "torch" for entry in python.import_path)
    return next((folder for folder in folders if (folder / "version.py").is_file()), None)


def with_development_files(python: Python) -> Python:
    """`python`, with fetched headers and import library where it has none of its own."""
    has_library = not python.platform.is_windows or any(python.lib_dir.glob("python3*.lib"))
    if has_library and (python.include_dir / "Python.h").is_file():
        return python
    complete = fetch(python.version, python.platform, free_threaded=python.free_threaded)
    return replace(python, include_dir=complete.include_dir, lib_dir=complete.lib_dir)


def fetch(version: str, platform: Platform, *, free_threaded: bool = False) -> Python:
    specs = [f"python={version}", *(["python-freethreading"] if free_threaded else [])]
    root = conda.prefix(specs, platform)
    if platform.is_windows:
        return _windows_tree(root, version, free_threaded)
    include = root / "include" / f"python{version}{'t' if free_threaded else ''}"
    return Python(platform, version, root / "bin/python", include, root / "lib", (), free_threaded)


def _running() -> Python:
    return _native(
        sysconfig.get_python_version(),
        sys.executable,
        sysconfig.get_path("include"),
        sys.base_prefix,
        sys.path,
        bool(sysconfig.get_config_var("Py_GIL_DISABLED")),
    )


def _native(
    version: str, executable: str, include: str, base: str, path: list[str], free_threaded: bool
) -> Python:
    host = Platform.host()
    lib_dir = Path(base, "libs" if host.is_windows else "lib")
    import_path = tuple(Path(entry) for entry in path if entry)
    return Python(
        host, version, Path(executable), Path(include), lib_dir, import_path, free_threaded
    )


def _windows_tree(root: Path, version: str, free_threaded: bool = False) -> Python:
    executable, site = root / "python.exe", root / "Lib/site-packages"
    return Python(
        Platform.WINDOWS,
        version,
        executable,
        root / "include",
        root / "libs",
        (site,),
        free_threaded,
    )


def _interpreter_in(folder: Path) -> Path | None:
    names = ("bin/python", "bin/python3", "Scripts/python.exe", "python.exe")
    return next((folder / name for name in names if (folder / name).is_file()), None)


def _describe(executable: Path, platform: Platform | None = None) -> Python:
    platform = platform or Platform.host()
    command = runner_for(platform).command([executable, "-c", _DESCRIBE])
    done = process.run(command, timeout=60, split_errors=True)
    if not done.ok:
        raise failure(
            "python-not-found", f"{executable} does not run as Python.", evidence=[done.errors]
        )
    return replace(_native(*json.loads(done.raw.splitlines()[-1])), platform=platform)


def _at(wanted: str, platform: Platform) -> Python:
    path = Path(shutil.which(wanted) or wanted).absolute()
    executable = _interpreter_in(path) if path.is_dir() else path
    if executable is None or not executable.is_file():
        message = f"--python {wanted} is neither a version such as 3.12 nor the path of a Python."
        raise UsageError(finding("python-not-found", message))
    if platform.needs_wine and executable.suffix == ".exe":
        for library in executable.parent.glob("python3?*.dll"):
            if named := re.fullmatch(r"python3(\d+)(t?)\.dll", library.name):
                return _windows_tree(executable.parent, f"3.{named[1]}", bool(named[2]))
        message = f"No python3*.dll lies beside {executable}, so its version is unknown."
        raise UsageError(finding("python-not-found", message))
    found = _describe(executable, platform if platform_of(executable) is platform else None)
    return found if found.platform is platform else fetch(found.version, platform)
