"""CMake's command line for a project, and what CMake says of the user's part of it."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from torchweld.base.findings import Finding, UsageError
from torchweld.base.text import did_you_mean
from torchweld.causes import finding

_DEFINE = re.compile(r"([^\s=:]+)(?::\w+)?=.*", re.DOTALL)
_OF_THE_KIT = re.compile(r"CMAKE_((C|CXX|CUDA)_COMPILER|TOOLCHAIN_FILE|SYSTEM_NAME|GENERATOR)")
_UNUSED = re.compile(
    r"Manually-specified variables were not used by the project:\n\n((?: +\S+\n)+)"
)


def check(defines: Sequence[str]) -> None:
    for define in defines:
        if not (named := _DEFINE.fullmatch(define)):
            message = f"-D {define} has no value."
            raise UsageError(finding("bad-usage", message, fix="Write it as -D NAME=VALUE."))
        if _OF_THE_KIT.fullmatch(named[1]):
            message = f"-D {named[1]} would replace the toolchain that matches torch."
            fix = "Leave it out, and choose with --compiler, --platform or --cuda."
            raise UsageError(finding("bad-usage", message, fix=fix))


def scikit_build(pyproject: Mapping[str, Any], *keys: str) -> Any:
    """A setting of [tool.scikit-build], which many CMake projects for Python have."""
    value: Any = pyproject
    for key in ("tool", "scikit-build", *keys):
        value = value.get(key) if isinstance(value, dict) else None
    return value


def uses_scikit_build(pyproject: Mapping[str, Any]) -> bool:
    return "scikit_build" in pyproject.get("build-system", {}).get("build-backend", "")


def of_project(pyproject: Mapping[str, Any]) -> list[str]:
    """The variables that scikit-build-core would set."""
    if not uses_scikit_build(pyproject):
        return []
    project = pyproject.get("project", {})
    version = str(project.get("version", "0.0.0"))
    values = {
        "SKBUILD": "2",
        "SKBUILD_PROJECT_NAME": re.sub(r"[-.]", "_", str(project.get("name", "project"))),
        "SKBUILD_PROJECT_VERSION": re.sub(r"\.?[^\d.].*", "", version),
        "SKBUILD_PROJECT_VERSION_FULL": version,
    }
    for name, value in (scikit_build(pyproject, "cmake", "define") or {}).items():
        value = value.get("default") if isinstance(value, dict) else value
        if value is not None:
            values[name] = ";".join(map(str, value)) if isinstance(value, list) else str(value)
    written = scikit_build(pyproject, "cmake", "args") or []
    return [
        *(f"{name}={value}" for name, value in values.items()),
        *(each[2:] for each in written if each.startswith("-D")),
    ]


def arguments(toolchain: Path, ninja: Path, prefix: Path, *, debug: bool) -> list[str]:
    values = {
        "CMAKE_TOOLCHAIN_FILE": toolchain.as_posix(),
        "CMAKE_MAKE_PROGRAM": ninja.as_posix(),
        "CMAKE_BUILD_TYPE": "Debug" if debug else "Release",
        "CMAKE_INSTALL_PREFIX": prefix.as_posix(),
        "CMAKE_INSTALL_LIBDIR:PATH": "lib",
        "CMAKE_CXX_SCAN_FOR_MODULES": "OFF",
        # Being defined, it also keeps pybind11 from adding -flto.
        "CMAKE_INTERPROCEDURAL_OPTIMIZATION": "OFF",
        "TORCHWELD_DRIVES": "ON",
    }
    return [f"-D{name}={value}" for name, value in values.items()]


def unused(defines: Sequence[str], said: str, tree: Path) -> list[Finding]:
    listed = _UNUSED.search(said)
    given = {re.split("[:=]", each)[0] for each in defines}
    names = sorted(given.intersection(listed[1].split())) if listed else []
    cached = (tree / "CMakeCache.txt").read_text("utf-8", "replace") if names else ""
    known = set(re.findall(r"(?m)^(\w+):(?:BOOL|STRING|PATH|FILEPATH)=", cached)) - given
    return [
        finding(
            "cmake-option-unused",
            f"The project does not use -D {name}.{did_you_mean(name, known)}",
            severity="warning",
        )
        for name in names
    ]
