"""The processors that binaries are built for, and what each ecosystem calls them."""

from typing import NamedTuple


class Processor(NamedTuple):
    # As uname, GCC and Linux wheels spell it.
    name: str
    # As the readers in `torchweld.binary` do.
    machine: str
    # The folder under a CUDA toolkit's targets/.
    cuda_target: str
    # Whether every model can fuse a multiplication and an addition, so that GCC does it unasked.
    has_fma: bool


X86_64 = Processor("x86_64", "x86_64", "x86_64-linux", has_fma=False)
AARCH64 = Processor("aarch64", "arm64", "sbsa-linux", has_fma=True)
