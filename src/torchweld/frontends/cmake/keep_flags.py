"""Linker flags that keep a prebuilt library's registrations, for builds that others run."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from torchweld.base.findings import UsageError
from torchweld.binary.images import Image, read_image
from torchweld.causes import failure, finding
from torchweld.kit.model import Kit
from torchweld.link.repairs import libraries
from torchweld.link.repairs.reporter import ANCHOR
from torchweld.loader import known
from torchweld.toolchain.linking import Link


@dataclass
class Kept:
    libraries: list[Path] = field(default_factory=list)
    options: list[str] = field(default_factory=list)
    # The shared libraries themselves.
    loaded: list[Path] = field(default_factory=list)


def kept(paths: Iterable[Path], kit: Kit) -> Kept:
    result, images = Kept(), []
    for path in paths:
        if kit.platform.is_windows and path.suffix.lower() == ".dll":
            message = f"--keep takes the import library of {path.name}, not the DLL."
            raise UsageError(finding("bad-usage", message, fix=f"Name {path.stem}.lib."))
        _, found = libraries.resolve(Link("executable", "", (), (path,)), path.parent, kit)
        for library in found:
            if library.is_archive and kit.platform.is_windows:
                result.options.append(f"/WHOLEARCHIVE:{path}")
            elif library.is_archive:
                result.options += ["-Wl,--whole-archive", str(path), "-Wl,--no-whole-archive"]
            elif library.image and library.image.platform is kit.platform:
                result.libraries.append(path)
                result.loaded.append(library.image.path)
                images.append(library.image)
            else:
                message = f"{path} is not a {kit.platform.value} library, or its DLL is missing."
                fix = "Name a static library, a .so, or a .lib with its DLL beside it or in ../bin."
                raise UsageError(finding("bad-usage", message, fix=fix))
    result.options += [_include(each, images) for each in images if kit.platform.is_windows]
    return result


def torch_cuda(kit: Kit) -> list[str]:
    """Nothing refers to the DLL that holds torch's CUDA kernels."""
    path = kit.torch.lib_dir / "torch_cuda.dll"
    return [f"/INCLUDE:__imp_{min(read_image(path).exports, key=_rank)}"] if path.is_file() else []


def _rank(export: str) -> tuple[bool, int, str]:
    return "warp_size" not in export, len(export), export


def _include(dll: Image, all_kept: Sequence[Image]) -> str:
    """Of an export that only this DLL has. Torch's headers leak some into every one."""
    others = {name for each in all_kept if each is not dll for name in each.exports}
    own = [e for e in dll.exports if e not in others and not known.is_torch_symbol(e)]
    if not own:
        raise failure(
            "linker-dropped-library",
            f"{dll.path.name} exports nothing of its own, so no flag can keep it linked.",
            fix="Give it one __declspec(dllexport) function.",
        )
    return f"/INCLUDE:__imp_{min(own, key=lambda name: (name == ANCHOR, len(name), name))}"
