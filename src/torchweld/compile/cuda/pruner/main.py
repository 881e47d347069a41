"""Prune one file. The arguments are its path, the index's, and the folders of the kit's headers."""

import functools
import gc
import marshal
import re
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from torchweld.base import cache
from torchweld.compile.cuda.pruner import blocks, closure, pieces, writing
from torchweld.compile.cuda.pruner.blocks import Block, Index

_MAY_LAUNCH = re.compile(r"/(cub|thrust|cuda/(std/)?__\w+|cooperative_groups)/|\.cuh$")
# The index is cut back to what one file uses when it holds this many times as much.
_MOST_SPARE = 3


def pruned(text: str, kit_dirs: Sequence[str], index: Index) -> str:
    """`text` has a character for each byte, and so have the folders."""
    prefixes = tuple(_plain(each).rstrip("/") + "/" for each in kit_dirs)
    plain = functools.cache(_plain)
    found: list[Block] = []
    own_code, types, inline = list[str](), set[str](), set[str]()
    # What nvcc includes before the file holds the compiler's own functions, and stays as it is.
    has_begun = False
    for stretch, files in blocks.stretches("\n" + text, index):
        if all(plain(each).startswith(prefixes) for each in files):
            own, details, (its_types, its_inline) = index.of(stretch, _read)
            may_launch = not has_begun or any(_MAY_LAUNCH.search(plain(each)) for each in files)
            found.append(Block(stretch, own, details, not has_begun, may_launch))
            types.update(its_types)
            inline.update(its_inline)
        else:
            found.append(Block(stretch, [], {}, is_whole=True))
            own_code.append(pieces.masked(stretch))
            has_begun |= bool(types) and not files[0].startswith("<")
    closure.keep_reachable(found, "\n".join(own_code), types - inline, index)
    attribute = "__declspec(__{}__)" if "__declspec(__host__)" in text else "__attribute__(({}))"
    marker = f'extern "C" [[noreturn]] {attribute} {attribute} void {writing.MARKER}();'
    return "".join([marker.format("host", "device"), *map(writing.written, found)])


def _read(code: str) -> tuple[list[pieces.Piece], dict[int, Any], list[list[str]]]:
    found, *names = pieces.of_text(code)
    return found, {}, names


def _plain(path: str) -> str:
    """As a line marker and the kit spell it alike."""
    return re.sub(r"/bin/\.\./+", "/", re.sub(r"[\\/]+", "/", path)).lower()


def main() -> None:
    # It makes millions of small objects and frees none.
    gc.disable()
    source, stored = map(Path, sys.argv[1:3])
    index = Index({})
    with suppress(OSError):
        if (kept := stored.read_bytes())[:32] == cache.digest(kept[32:]).encode():
            index = Index(marshal.loads(kept[32:]))
    folders = [each.encode(errors="replace").decode("latin-1") for each in sys.argv[3:]]
    source.write_bytes(
        pruned(source.read_bytes().decode("latin-1"), folders, index).encode("latin-1")
    )
    if index.has_grown:
        is_bloated = len(index.entries) > _MOST_SPARE * max(len(index.used), 10_000)
        content = marshal.dumps(index.used if is_bloated else index.entries)
        cache.write(stored, cache.digest(content).encode() + content)
