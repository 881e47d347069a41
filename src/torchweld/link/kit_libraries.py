"""The libraries of torch, Python, OpenMP and CUDA that a link may need."""

from collections.abc import Iterable
from pathlib import Path

from torchweld.kit.model import Kit
from torchweld.toolchain import select

_TORCH = ("torch", "torch_cpu", "c10", "torch_cuda", "c10_cuda", "sleef")
# Parts of the names of torch_python's functions, in either ABI.
_OF_TORCH_PYTHON = (b"THPVariable", b"THPDtype", b"type_casterIN2at", b"type_caster@VTensor@at")


def libraries(
    kit: Kit, *, uses_torch: bool, uses_python: bool, uses_cuda: bool
) -> list[Path | str]:
    """All that may be needed. The linker takes only those that are."""
    names: list[Path | str] = []
    if uses_torch:
        wanted = [*_TORCH, *(["torch_python"] if uses_python else [])]
        names += [path for name in wanted if (path := torch_library(name, kit)).is_file()]
    # A CPU torch loads no CUDA runtime that the binary could share.
    is_static = uses_cuda and not kit.torch.cuda
    names += ["cudart_static" if is_static else "cudart"] * uses_cuda
    return [*names, *select.tools_for(kit).runtime_libraries(with_static_cuda=is_static)]


def converts_tensors(objects: Iterable[Path]) -> bool:
    """Whether this code passes tensors to or from Python, and so needs torch_python."""
    contents = (each.read_bytes() for each in objects)
    return any(name in content for content in contents for name in _OF_TORCH_PYTHON)


def torch_library(name: str, kit: Kit) -> Path:
    """What a linker is given for one of torch's libraries, which this torch may not have."""
    platform = kit.platform
    is_archive = kit.torch.is_static or platform.is_windows
    spell = platform.static_library if is_archive else platform.shared_library
    paths = [folder / spell(name) for folder in kit.torch.link_dirs]
    return next(filter(Path.is_file, paths), paths[0])


def library_dirs(kit: Kit, *, uses_cuda: bool) -> list[Path]:
    return [
        *kit.torch.link_dirs,
        *(kit.cuda.lib_dirs if kit.cuda and uses_cuda else ()),
        *([kit.python.lib_dir] if kit.platform.is_windows else []),
    ]
