"""How much of torch a binary depends on."""

from torchweld.binary.images import Image
from torchweld.loader import known


def torch_imports(image: Image) -> list[str]:
    if image.platform.is_windows:
        groups = image.imports_by_library.items()
        return [name for dll, group in groups if known.TORCH.fullmatch(dll) for name in group]
    return [name for name in image.imports if known.is_torch_symbol(name)]


def uses_torch(image: Image) -> bool:
    return any(map(known.TORCH.fullmatch, image.needed)) or bool(torch_imports(image))


def unstable_imports(image: Image) -> list[str]:
    return sorted(name for name in torch_imports(image) if not known.STABLE_SYMBOL.match(name))


def cuda_major(image: Image) -> str | None:
    runtimes = filter(None, map(known.CUDA_RUNTIME.fullmatch, image.needed))
    return next((each[1] or each[2] for each in runtimes), None)
