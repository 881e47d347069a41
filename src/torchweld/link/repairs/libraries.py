"""What each of a link's third-party libraries is."""

from dataclasses import dataclass, replace
from pathlib import Path

from torchweld.base import cache
from torchweld.binary import archives, files, objects
from torchweld.binary.images import Image, read_image
from torchweld.engine.result import ToolFailed
from torchweld.kit import import_library
from torchweld.kit.model import Kit
from torchweld.link import library_files
from torchweld.toolchain.linking import Link

# An import library starts with three members that describe its DLL.
_DESCRIBING_MEMBERS = 3


@dataclass(frozen=True)
class Library:
    path: Path
    # How the linker is told of it.
    spelt: Path | str
    is_archive: bool = False
    is_import_library: bool = False
    # The shared library itself, if it is one or stands for one that is found.
    image: Image | None = None
    is_in_flags: bool = False
    is_on_demand: bool = False


def resolve(link: Link, root: Path, kit: Kit) -> tuple[Link, list[Library]]:
    """`link` with its libraries spelt so that the linker takes them, and those not of the kit."""
    kit_dirs = {*kit.torch.link_dirs, *(kit.cuda.lib_dirs if kit.cuda else ())}
    kit_dirs |= {kit.python.lib_dir} if kit.platform.is_windows else set()
    found: dict[Path, Library] = {}

    def spell(library: Path | str, **role: bool) -> Path | str:
        path = library_files.find(library, link, root, kit.platform)
        if path is None or path.parent in kit_dirs:
            return library
        if path not in found:
            found[path] = replace(_read(path, link, root, kit), **role)  # type: ignore[arg-type]
        return found[path].spelt

    on_demand = tuple(spell(each, is_on_demand=True) for each in link.on_demand)
    # Objects among the libraries are linked in any case, and so have a place in the order.
    parts = [each for each in link.libraries if isinstance(each, Path) and _is_object(each)]
    libraries = tuple(spell(each) for each in link.libraries if each not in parts)
    for each in library_files.named_in_flags(link, root):
        spell(each, is_in_flags=True)
    unnamed = (each.path.parent for each in found.values() if isinstance(each.spelt, str))
    folders = (*unnamed, *link.library_dirs)
    link = replace(link, libraries=libraries, on_demand=on_demand, library_dirs=folders)
    link = replace(link, objects=(*link.objects, *parts))
    return link, list(found.values())


def _is_object(path: Path) -> bool:
    head = files.head_of(path) if path.is_file() else b""
    return objects.is_object(head) and not files.is_image(head)


def _read(path: Path, link: Link, root: Path, kit: Kit) -> Library:
    head = files.head_of(path)
    if files.is_image(head):
        image = read_image(path)
        if image.platform.is_windows and kit.platform.is_windows:
            made = _import_library(image)
            return Library(made, made, is_import_library=True, image=image)
        # Without a SONAME, the binary would ask for the library by this machine's path.
        return Library(path, path if image.soname else f":{path.name}", image=image)
    if files.format_of(head) != "archive":
        return Library(path, path)
    if kit.platform.is_windows and (name := _imported_from(path)):
        folders = (path.parent, *library_files.runtime_dirs(link, root, kit.platform))
        dll = library_files.any_case(folders, name)
        return Library(path, path, is_import_library=True, image=read_image(dll) if dll else None)
    return Library(path, path, is_archive=True)


def _imported_from(path: Path) -> str | None:
    for member in archives.members(path)[: _DESCRIBING_MEMBERS + 1]:
        data = member.read()
        if objects.is_object(data) and (dll := objects.parse_object(data, "").imported_from):
            return dll
    return None


def _import_library(dll: Image) -> Path:
    def make() -> bytes:
        with cache.scratch() as folder:
            done = import_library.write(dll.path.name, dll.exports, folder / "imports.lib")
            if not done.ok:
                raise ToolFailed(done.output)
            return (folder / "imports.lib").read_bytes()

    name = cache.key(cache.identity(dll.path))
    return cache.write_once(cache.build_dir("tools", f"imports-{name}.lib"), make)
