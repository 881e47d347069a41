"""Whether a file registers ops, classes or a back end with torch when it is loaded."""

import re
from collections.abc import Iterable
from pathlib import Path

from torchweld.binary import coff, files, objects
from torchweld.binary.images import Image, read_image
from torchweld.binary.objects import Source

# Functions of torch that are called to register something, as each ABI starts their names.
_REGISTRARS = (
    "_ZN5torch7LibraryC",
    "??0Library@torch@@",
    "_ZN5torch6detail10class_baseC",
    "??0class_base@detail@torch@@",
    "_ZN3c1017RegisterOperators25checkSchemaAndRegisterOp_",
    "@RegisterOperators@c10@@",
    "_ZN5torch3jit16registerOperatorE",
    "?registerOperator@jit@torch@@",
    "_ZN3c104impl24DeviceGuardImplRegistrarC",
    "??0DeviceGuardImplRegistrar@impl@c10@@",
    "aoti_torch_library_init_",
)
_ANY_REGISTRAR = re.compile("|".join(map(re.escape, _REGISTRARS)))


def names_register(symbols: Iterable[str]) -> bool:
    """Whether these undefined symbols are those of a file that registers something."""
    return _ANY_REGISTRAR.search("\n".join(symbols)) is not None


def image_registers(image: Image) -> bool:
    return names_register(image.imports)


def registers(source: Source) -> bool:
    """For an object, a member, a static library, a shared library or a program.

    An import library gives False: ask about its DLL. Link-time code (/GL, -flto) is judged by
    the names in it, and gives True where they are compressed, since keeping it does no harm.
    """
    if isinstance(source, Path):
        if files.is_image(files.head_of(source)):
            return image_registers(read_image(source))
        return any(map(_object_registers, objects.sources_in(source)))
    return _object_registers(source)


def _object_registers(source: Source) -> bool:
    with objects.opened(source) as data:
        if not objects.is_object(data):
            return False
        layout = objects.layout_of(data)
        if layout is not None:
            return names_register(layout.undefined_names())
        if coff.is_import_entry(data):
            return False
        is_compressed = files.format_of(data[: files.HEAD_SIZE]) == "coff"
        return is_compressed or any(data.find(name.encode()) >= 0 for name in _REGISTRARS)
