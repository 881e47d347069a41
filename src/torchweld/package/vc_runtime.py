"""The Visual C++ runtime, from the folder that Visual Studio's licence lets its user pass on."""

from collections.abc import Iterable
from pathlib import Path

from torchweld.binary.images import Image, read_image
from torchweld.kit.model import Msvc, numbers
from torchweld.loader import known


def oldest_allowed(msvc: Msvc, images: Iterable[Image]) -> tuple[int, ...]:
    """The runtime must be as new as the newest toolset that built any part of the program."""
    linkers = (each.linker_version for each in images if each.linker_version[0] == 14)
    return max((numbers(msvc.version)[:2], *linkers))


def redistributable(msvc: Msvc, oldest: tuple[int, ...], names: Iterable[str]) -> list[Path]:
    """These DLLs and those that they need, from one release; or none."""
    releases = (msvc.toolset_dir.parents[2] / "Redist/MSVC").glob("*")
    newest = max(releases, key=lambda each: numbers(each.name), default=None)
    if newest is None or numbers(newest.name) < oldest:
        return []
    offered = {each.name.lower(): each for each in newest.glob("x64/Microsoft.VC*/*.dll")}
    wanted = sorted(names)
    for name in wanted:
        if name not in offered:
            return []
        more = (
            e.lower() for e in read_image(offered[name]).needed if known.VC_RUNTIME.fullmatch(e)
        )
        wanted += [each for each in more if each not in wanted]
    return [offered[name] for name in wanted]
