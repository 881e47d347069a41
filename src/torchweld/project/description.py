"""Tell what kind of project a folder holds."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from torchweld.base.findings import UsageError
from torchweld.causes import finding
from torchweld.project.settings import Settings, read_pyproject, read_settings


@dataclass(frozen=True)
class Description:
    root: Path
    kind: Literal["declarative", "setup.py", "cmake"]
    pyproject: dict[str, Any]
    settings: Settings


def describe(path: Path) -> Description:
    """`path` is a project's folder, or the file in it that is to be used."""
    path = Path(os.path.abspath(path))
    root = path.parent if path.is_file() else path
    pyproject = read_pyproject(root)
    settings = read_settings(root, pyproject)
    if path.name == "CMakeLists.txt" and path.is_file():
        return Description(root, "cmake", pyproject, settings)
    if settings.targets and path.name != "setup.py":
        return Description(root, "declarative", pyproject, settings)
    if (root / "setup.py").is_file():
        # The script's own paths start at its working folder, in which Linux resolves links.
        real = root.resolve() if os.name == "posix" else root
        return Description(real, "setup.py", pyproject, settings)
    if (root / "CMakeLists.txt").is_file():
        return Description(root, "cmake", pyproject, settings)
    message = (
        f"{root} has no [tool.torchweld.targets], no setup.py and no CMakeLists.txt."
        if root.is_dir()
        else f"{path} does not exist."
    )
    fix = "Name a project's folder, or start one with `torchweld init`."
    raise UsageError(finding("bad-project", message, fix=fix))
