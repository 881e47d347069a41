"""Windows code spells file names in any case, which Linux file systems do not forgive."""

import functools
import json
import os
from pathlib import Path

from torchweld.base import cache
from torchweld.target.platform import Platform


def overlays(folders: tuple[Path, ...]) -> list[Path]:
    """An LLVM overlay that makes `folders` case-insensitive, where they are not so already."""
    if Platform.host().is_windows:
        return []
    name = cache.key([(folder, cache.stamp(folder)) for folder in folders])
    return [
        cache.write_once(cache.build_dir("tools", f"case-{name}.json"), lambda: _overlay(folders))
    ]


def _overlay(folders: tuple[Path, ...]) -> str:
    roots = [
        {
            "name": parent,
            "type": "directory",
            "contents": [
                {"name": name, "type": "file", "external-contents": os.path.join(parent, name)}
                for name in sorted(names)
            ],
        }
        for folder in folders
        for parent, _, names in os.walk(folder)
        if names
    ]
    return json.dumps({"version": 0, "case-sensitive": "false", "roots": roots}, ensure_ascii=False)


class CaseRestorer:
    """Finds the real spelling of the lower-case paths that cl.exe reports."""

    def __init__(self) -> None:
        self.restore = functools.cache(self._restore)
        self._names = functools.cache(
            lambda folder: {name.lower(): name for name in os.listdir(folder)}
        )

    def _restore(self, path: str) -> str:
        parent, name = os.path.split(path)
        if not name:
            return os.path.normpath(path.upper() if os.name == "nt" else path)
        parent = self.restore(parent)
        return os.path.join(parent, self._names(parent).get(name.lower(), name))
