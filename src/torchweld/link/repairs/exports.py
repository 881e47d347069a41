"""Make a DLL's own functions and data usable from outside, as they are on Linux."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from torchweld.base import cache
from torchweld.base.cache import identity
from torchweld.binary import files, names, objects
from torchweld.causes import failure
from torchweld.link.repairs.libraries import Library
from torchweld.project.targets import import_macro
from torchweld.toolchain.linking import Link

# An ordinal has 16 bits, and the error reporter takes two.
LIMIT = 65_533

# The compiler's own: literals, type information, tables, deleting destructors, initialisers.
_INTERNAL = re.compile(
    r"^(\?\?_[CD7-9RGE]|\?\?__[EF]|[.$@]|__(imp_|real@|xmm@|ymm@|@@_PchSym|tls_|dyn_tls_)|_CT|_TI\d)"
    r"|^(DllMain|torchweld_\w+)$|\?A0x|<lambda"
)
_FOREIGN = re.compile(r"(std|at|c10d?|torch|caffe2|pybind11|ska|ska_ordered|fmt|Eigen)::|$")


def added(link: Link) -> Link:
    if not link.export_all:
        return link
    symbols: dict[str, str] = {}
    for path in link.objects:
        for name, kind in cache.remembered("exports", identity(path), lambda: _of(path)).items():  # noqa: B023
            if symbols.get(name) != "exported":
                symbols[name] = kind
    if len(symbols) > LIMIT:
        symbols = {name: kind for name, kind in symbols.items() if kind != "template"}
    if len(symbols) > LIMIT:
        raise failure(
            "msvc-link-size-limit",
            f"{link.name} defines {len(symbols):,} symbols, and a DLL exports at most 65,535.",
            fix="Split it into two libraries, or make it a static one.",
        )
    exports = (
        f"{name},DATA" if kind == "data" else name
        for name, kind in sorted(symbols.items())
        if kind != "exported"
    )
    return replace(link, exports=(*link.exports, *exports))


def _of(path: Path) -> dict[str, str]:
    """The kind of each symbol that another binary may need from this object."""
    if not objects.is_object(files.head_of(path)):
        return {}
    file = objects.read_object(path)
    found = {name: "code" if name in file.functions else "data" for name in file.strong}
    # An explicit instantiation looks like any inline function, but its users have no copy.
    found |= {
        name: "template"
        for name in file.weak & file.functions
        if "?$" in name and not _FOREIGN.match(names.qualified_name(name))
    }
    found = {name: kind for name, kind in found.items() if not _INTERNAL.search(name)}
    return found | {each.partition(",")[0]: "exported" for each in file.directive_values("export")}


def check_data_imports(
    link: Link, libraries: Sequence[Library], labels: Mapping[Path, str]
) -> None:
    """A call can go through a stub, but code reaches a DLL's data only if it knows where it is."""
    data = {
        name.removeprefix(names.IMPORT_PREFIX): entry.imported_from
        for library in libraries
        if library.is_import_library
        for entry in map(objects.read_object, objects.sources_in(library.path))
        if entry.imported_from and not entry.functions
        for name in entry.defined
    }
    parts = [each for each in link.objects if data and objects.is_object(files.head_of(each))]
    read = {path: objects.read_object(path) for path in parts}
    for path, file in read.items():
        for symbol in sorted(file.undefined & data.keys()):
            if not any(symbol in each.defined for each in read.values()):
                name, dll = names.qualified_name(symbol), data[symbol]
                # Only the project's own libraries, which are in the cache, have the macro.
                is_own = any(
                    each.image
                    and each.image.path.name == dll
                    and each.image.path.is_relative_to(cache.build_dir())
                    for each in libraries
                )
                raise failure(
                    "dllimport-missing",
                    f"{labels.get(path, path)} uses the variable {name} of {dll}, "
                    "which Windows allows only through dllimport.",
                    evidence=[names.readable(symbol)],
                    fix=f"Write {import_macro(Path(dll).stem)} before the declaration of {name} in "
                    "its header. It stands for __declspec(dllimport) where that is needed."
                    if is_own
                    else f"Declare {name} with __declspec(dllimport) outside {dll}.",
                )
