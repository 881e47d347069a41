"""All that a build has made, and which of its libraries each binary needs."""

from dataclasses import dataclass

from torchweld.base import cache
from torchweld.compile.objects import Object
from torchweld.link.own_libraries import Binary
from torchweld.project import targets


@dataclass(frozen=True)
class Built:
    binaries: dict[str, Binary]
    objects: list[Object]


def linked_libraries(binary: Binary, built: Built) -> list[Binary]:
    libraries = {name: e.target for name, e in built.binaries.items() if e.target.is_library}
    return [built.binaries[each.name] for each in targets.closure(binary.target, libraries)]


def loaded_libraries(binary: Binary, built: Built) -> list[Binary]:
    """The project's shared libraries that loading `binary` loads; the linker drops unused ones."""

    def needed(user: Binary) -> list[str]:
        def read() -> list[str]:
            from torchweld.binary.images import read_image

            image = read_image(user.path)
            return [*image.needed, *image.delay_loaded]

        return cache.remembered("needed", user.path.name, read)

    offered = {e.name: e for e in linked_libraries(binary, built) if e.target.kind == "shared"}
    loaded = [binary]
    for user in loaded:
        loaded += [offered.pop(name) for name in needed(user) if name in offered] if offered else []
    return loaded[1:]
