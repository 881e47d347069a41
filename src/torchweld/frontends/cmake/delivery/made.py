"""What a CMake build has made."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from torchweld.frontends.cmake.codemodel import Model, Product
from torchweld.kit import third_party
from torchweld.kit.model import Python
from torchweld.link import own_libraries
from torchweld.link.built import Built, linked_libraries
from torchweld.link.own_libraries import Binary
from torchweld.project.description import Description


@dataclass(frozen=True)
class Made:
    description: Description
    python: Python
    tree: Path
    model: Model
    binaries: Mapping[Product, Binary]
    # By path in the install prefix.
    installed: Mapping[str, Path]
    prefixes: Sequence[Path]

    def places(self, product: Product) -> list[str]:
        return [name for name in self.installed if name.rpartition("/")[2] == product.file.name]


def built_of(made: Made) -> Built:
    return Built({each.target.name: each for each in made.binaries.values()}, [])


def search_dirs_of(made: Made, users: Sequence[Binary]) -> list[Path]:
    built = built_of(made)
    libraries = [each for user in users for each in linked_libraries(user, built)]
    own = (own_libraries.for_linker(e).parent for e in libraries if e.target.kind == "shared")
    others = (folder for each in (*users, *libraries) for folder in each.search_dirs)
    return list(dict.fromkeys((*own, *others, *third_party.search_dirs(made.prefixes))))
