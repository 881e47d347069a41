"""Add a kit to a project's CMakeUserPresets.json, and leave the presets that are there."""

import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from torchweld.base import cache
from torchweld.base.text import read_text
from torchweld.causes import failure
from torchweld.frontends.cmake import environment

_OLDEST_VERSION = 3
_OF_THE_KIT = ("generator", "toolchainFile", "CMAKE_MAKE_PROGRAM")


def add(root: Path, name: str, toolchain: Path, search_first: Mapping[str, Sequence[Path]]) -> Path:
    """A preset called `name`, and one for debugging."""
    path = root / "CMakeUserPresets.json"
    presets = _read(path)
    variables = environment.OLD_PROJECTS | {
        variable: os.pathsep.join([*map(_literal, folders), f"$penv{{{variable}}}"])
        for variable, folders in search_first.items()
        if folders
    }
    for preset, build_type in ((name, "Release"), (f"{name}-debug", "Debug")):
        configure = {
            "generator": "Ninja",
            "binaryDir": f"${{sourceDir}}/build/{preset}",
            "toolchainFile": _literal(toolchain),
            "cacheVariables": {
                "CMAKE_BUILD_TYPE": build_type,
                "CMAKE_MAKE_PROGRAM": _literal(environment.ninja()),
                "CMAKE_EXPORT_COMPILE_COMMANDS": "ON",
                "CMAKE_CXX_SCAN_FOR_MODULES": "OFF",
            },
            "environment": variables,
        }
        for kind, body in (("configure", configure), ("build", {"configurePreset": preset})):
            listed = {each["name"]: each for each in presets.get(f"{kind}Presets", [])}
            listed[preset] = _merged(listed.get(preset, {}), {"name": preset, **body})
            presets[f"{kind}Presets"] = [*listed.values()]
    presets["version"] = max(presets["version"], _OLDEST_VERSION)
    return cache.write(path, json.dumps(presets, indent=2, ensure_ascii=False) + "\n")


def _merged(present: dict[str, Any], generated: Mapping[str, Any]) -> dict[str, Any]:
    """All that the user added or changed stays, except for the paths that lead to the kit."""
    merged = {**generated, **present}
    for key, value in generated.items():
        if key in _OF_THE_KIT:
            merged[key] = value
        elif isinstance(value, dict) and isinstance(present.get(key), dict):
            merged[key] = (
                present[key] | value if key == "environment" else _merged(present[key], value)
            )
    return merged


def _read(path: Path) -> dict[str, Any]:
    if not path.exists():
        return {"version": _OLDEST_VERSION}
    try:
        presets: dict[str, Any] = json.loads(read_text(path))
        presets["version"] = int(presets["version"])
        for kind in ("configurePresets", "buildPresets"):
            for each in presets.get(kind, []):
                hash(each["name"])
    except (ValueError, TypeError, KeyError, RecursionError) as error:
        raise failure(
            "bad-project",
            f"{path} is not a presets file, so it is left as it is.",
            evidence=[repr(error)],
            fix="Correct it or move it away, and run this again.",
        ) from None
    return presets


def _literal(path: Path) -> str:
    return path.as_posix().replace("$", "${dollar}")
