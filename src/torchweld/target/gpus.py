"""The makers of the GPUs that torch is built for."""

from typing import NamedTuple


class Vendor(NamedTuple):
    # What torch's builds for it are called, and how their local version starts.
    name: str
    flavour: str
    # Its torch has the library torch_NAME.
    library: str
    # The language of its kernels, and the suffixes that such a torch compiles as that.
    language: str
    suffixes: tuple[str, ...]
    # The class of `torch.utils.cpp_extension` that a setup.py makes them with.
    extension_class: str
    is_supported: bool = False


NVIDIA = Vendor("CUDA", "cu", "cuda", "CUDA", (".cu",), "CUDAExtension", is_supported=True)
VENDORS = (
    NVIDIA,
    Vendor("ROCm", "rocm", "hip", "HIP", (".hip", ".cu"), "CUDAExtension"),
    Vendor("XPU", "xpu", "xpu", "SYCL", (".sycl",), "SyclExtension"),
)


def of_flavour(flavour: str) -> Vendor:
    """A CPU torch can load CUDA kernels too."""
    return next((each for each in VENDORS if flavour.startswith(each.flavour)), NVIDIA)


def of_suffix(suffix: str, flavour: str) -> Vendor | None:
    """Whose language a file is in, for a torch of that flavour."""
    return next((e for e in (of_flavour(flavour), *VENDORS) if suffix in e.suffixes), None)


def of_extension_class(name: str, flavour: str) -> Vendor:
    return next(e for e in (of_flavour(flavour), *VENDORS) if e.extension_class == name)
