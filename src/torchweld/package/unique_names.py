"""Names for a wheel's third-party libraries that no other wheel's can take the place of.

A process loads one library of each name, whichever release came first.
"""

from collections.abc import Iterable, Mapping

from torchweld.base import cache
from torchweld.binary.images import Image
from torchweld.loader import known, torch_use


def choose(added: Iterable[Image], opened_by_name: Iterable[str]) -> dict[str, str]:
    """The new names by the old, which are in lower case for Windows."""
    fixed = {name.lower() for name in opened_by_name}
    chosen = {
        each.platform.system.fold(each.path.name): each
        for each in added
        if each.path.name.lower() not in fixed and not _is_one_per_process(each)
    }
    digests = {name: cache.digest(each.path.read_bytes()) for name, each in chosen.items()}
    names = {}
    for name, image in chosen.items():
        stem, dot, rest = image.path.name.partition(".")
        # Equal files differ once they name different releases of what they need.
        mark = cache.key([digests[each] for each in _closure(name, chosen)])[:8]
        names[name] = f"{stem}-{mark}{dot}{rest}"
    return names


def _is_one_per_process(image: Image) -> bool:
    """A second copy would register its ops again, or share no handles with the first."""
    name = image.path.name
    return bool(
        torch_use.uses_torch(image) or known.is_driver(name) or known.CUDA_TOOLKIT.match(name)
    )


def _closure(first: str, images: Mapping[str, Image]) -> list[str]:
    found = [first]
    for name in found:
        needed = (images[name].platform.system.fold(each) for each in images[name].needed)
        found += [each for each in needed if each in images and each not in found]
    return found
