"""Keep shared libraries linked that register ops or classes, though nothing refers to them."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from torchweld.base import cache
from torchweld.base.findings import Finding, TorchweldError
from torchweld.binary import files, objects
from torchweld.binary.images import Image, read_image
from torchweld.causes import finding
from torchweld.engine.context import BuildContext
from torchweld.kit.model import Kit
from torchweld.link import library_files, runtime_objects
from torchweld.link.kit_libraries import torch_library
from torchweld.link.repairs.libraries import Library
from torchweld.link.repairs.reporter import ANCHOR
from torchweld.loader import known
from torchweld.registration import init_order
from torchweld.registration.registrars import image_registers
from torchweld.toolchain.linking import Link


def kept(
    link: Link, libraries: Sequence[Library], root: Path, ctx: BuildContext, notes: list[Finding]
) -> Link:
    kit = ctx.kit
    folders = library_files.runtime_dirs(link, root, kit.platform)
    # In the order in which they should start: what a library links comes after it in a link.
    wanted = [
        (each.spelt, each.image)
        for each in reversed(libraries)
        if each.image and not each.is_on_demand and _registers(each.image, folders, kit, set())
    ]
    ordering = init_order.order_libraries([e.path for _, e in wanted], lambda path: path.name)
    if ordering.findings:
        raise TorchweldError(*ordering.findings)
    wanted.sort(key=lambda each: ordering.sources.index(each[1].path))
    wanted[:0] = _torch_cuda(link, libraries, kit)
    if not kit.platform.is_windows:
        # glibc starts the last one first.
        return replace(link, kept=(*link.kept, *(spelt for spelt, _ in reversed(wanted))))
    imports = [(image.path.name, name) for _, image in wanted if (name := _export(image, notes))]
    if not imports:
        return link
    text = import_table(imports)
    source = cache.write(cache.build_dir("tools", f"keep-{cache.key(text)}.s"), text)
    return replace(link, objects=(runtime_objects.compiled(source, ctx), *link.objects))


def import_table(imports: Sequence[tuple[str, str]]) -> str:
    """Assembly for import descriptors, each with one symbol of one DLL.

    /INCLUDE would not do: it cannot say which DLL is meant, and op libraries often export
    nothing but the same few symbols from torch's headers.
    """

    def text(name: str) -> str:
        return ".byte " + ",".join(map(str, files.as_bytes(name) + b"\0"))

    # link.exe ignores these sections unless they are writable, as in its own import libraries.
    lines = []
    for n, (dll, symbol) in enumerate(imports):
        entry = [".p2align 3", f".rva .Lsymbol{n}", ".long 0", ".quad 0"]
        lines += ['.section .idata$2,"dw"', ".p2align 2", f".rva .Llookup{n}", ".long 0, 0"]
        lines += [f".rva .Ldll{n}", f".rva .Laddress{n}"]
        lines += ['.section .idata$4,"dw"', f".Llookup{n}:", *entry]
        lines += ['.section .idata$5,"dw"', f".Laddress{n}:", *entry]
        lines += ['.section .idata$6,"dw"', ".p2align 1", f".Lsymbol{n}:", ".short 0", text(symbol)]
        lines += [f".Ldll{n}:", text(dll), ".p2align 1"]
    return "\n".join(lines) + "\n"


def _export(dll: Image, notes: list[Finding]) -> str | None:
    name = ANCHOR if ANCHOR in dll.exports else min(dll.exports, key=len, default=None)
    if name is None:
        message = f"{dll.path.name} registers ops and exports nothing, so it cannot be linked."
        fix = "Load it with LoadLibrary, or give it one __declspec(dllexport) function."
        notes.append(finding("linker-dropped-library", message, fix=fix, severity="warning"))
    return name


def _registers(image: Image, folders: Sequence[Path], kit: Kit, seen: set[str]) -> bool:
    """Itself, or through a library that it loads."""
    if image_registers(image):
        return True
    for name in image.needed:
        if not (name in seen or known.is_system(name, kit.platform) or known.TORCH.fullmatch(name)):
            seen.add(name)
            path = library_files.any_case((image.path.parent, *folders), name)
            if path and _registers(read_image(path), folders, kit, seen):
                return True
    return False


def _torch_cuda(
    link: Link, libraries: Sequence[Library], kit: Kit
) -> list[tuple[Path | str, Image]]:
    """Torch's CUDA kernels, for a program that uses torch. Python loads them itself."""
    path = kit.torch.lib_dir / kit.platform.shared_library("torch_cuda")
    if link.kind != "executable" or not path.is_file():
        return []
    parts = (each for each in link.objects if objects.is_object(files.head_of(each)))
    symbols = (name for each in parts for name in objects.read_object(each).undefined)
    needed = (name for each in libraries if each.image for name in each.image.needed)
    if any(map(known.TORCH.fullmatch, needed)) or any(
        known.is_torch_symbol(each.removeprefix("__imp_")) for each in symbols
    ):
        return [(torch_library("torch_cuda", kit), read_image(path))]
    return []
