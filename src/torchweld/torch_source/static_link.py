"""Record what a program must link after a static torch, as CMake worked it out.

TorchConfig.cmake's own list lacks the BLAS, OpenMP, CUDA and system libraries.
"""

import glob
import json
import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from torchweld.base import cache
from torchweld.kit.runner import Runner

RECORD = "share/torchweld/static-link.json"

_API = ".cmake/api/v1"
_PROBE = "torchweld_probe"
# These are linked whole, before all that is recorded here.
_WHOLE = ("torch", "torch_cpu", "torch_cuda", "torch_cuda_cu", "torch_cuda_cpp", "c10_cuda")


def ask_cmake(build: Path) -> None:
    cache.write(build / _API / "query/client-torchweld/codemodel-v2", "")


def record(build: Path, root: Path, build_type: str, runner: Runner) -> None:
    """Write the record into the installed `root`, with any archive that PyTorch did not install."""
    entries = []
    for word in _link_words(build / _API / "reply", build_type):
        file = Path(os.path.normpath(build / runner.local(word)))
        if word.startswith("-") or not file.is_file():
            entries.append(word)
        elif build not in file.parents and not cache.is_own(file):
            entries.append(str(file))
        elif file.stem.removeprefix("lib") not in _WHOLE:
            entries.append(_installed(file, root))
    # Keep the last mention of a repeated library, which follows everything that needs it.
    distinct = list(dict.fromkeys(reversed(entries)))[::-1]
    cache.write(root / RECORD, json.dumps({"libraries": distinct}, indent=2) + "\n")


def inputs(fragment: str) -> Iterator[str]:
    """The libraries in a piece of a link line, without the options that wrap them."""
    for quoted in re.findall(r'(?:"[^"]*"|[^\s"])+', fragment):
        word = quoted.replace('"', "")
        if word.startswith("-Wl,"):
            yield from (part for part in word.split(",")[1:] if part.endswith((".a", ".so")))
        elif word.upper().startswith(("-WHOLEARCHIVE", "/WHOLEARCHIVE")):
            yield from filter(None, [word.partition(":")[2]])
        else:
            yield word


def _link_words(reply: Path, build_type: str) -> Iterator[str]:
    def read(name: str | Path) -> Any:
        return json.loads((reply / name).read_bytes())

    index = read(max(reply.glob("index-*.json")))
    model = read(index["reply"]["client-torchweld"]["codemodel-v2"]["jsonFile"])
    by_name = {each["name"]: each for each in model["configurations"]}
    for target in by_name.get(build_type, model["configurations"][0])["targets"]:
        if target["name"] == _PROBE:
            for piece in read(target["jsonFile"])["link"].get("commandFragments", ()):
                if piece["role"] in ("libraries", "libraryPath"):
                    yield from inputs(piece["fragment"])


def _installed(archive: Path, root: Path) -> str:
    """The library's path inside `root`. It is copied there if PyTorch did not install it."""
    # A fetched shared library is installed under the name that the loader asks for.
    if versioned := next((root / "lib").glob(f"{glob.escape(archive.name)}.[0-9]"), None):
        return f"lib/{versioned.name}"
    if (root / "lib64" / archive.name).is_file():
        return f"lib64/{archive.name}"
    copy = root / "lib" / archive.name
    if not copy.is_file() or copy.stat().st_mtime + 1 < archive.stat().st_mtime:
        with cache.replacing(copy) as temporary:
            shutil.copy2(archive, temporary)
    return f"lib/{archive.name}"
