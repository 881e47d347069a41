"""Read the Makefile rule in which GCC, clang and nvcc list the files that they read."""

import functools
import os
import re
from pathlib import Path

from torchweld.base import files

_WORD = re.compile(r"(?:\\[ #]|[^ \t\r\n])+")


def parse(text: str) -> list[str]:
    """The prerequisites of the first rule."""
    rule = re.sub(r"\\\r?\n", " ", text).partition("\n")[0]
    prerequisites = re.split(r":(?:\s|$)", rule, maxsplit=1)[-1]
    words = _WORD.findall(prerequisites)
    return [word.replace("\\ ", " ").replace("\\#", "#").replace("$$", "$") for word in words]


def read(path: Path, cwd: Path) -> list[str]:
    names = map(os.path.split, parse(os.fsdecode(path.read_bytes())))
    tidy_once = functools.cache(lambda folder: os.path.join(files.tidy(str(cwd / folder)), ""))
    return [tidy_once(folder) + name for folder, name in names]
