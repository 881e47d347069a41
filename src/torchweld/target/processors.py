"""The processors that binaries are built for, and what each ecosystem calls them."""

from typing import NamedTuple


class Processor(NamedTuple):
    # As uname, GCC and Linux wheels spell it.
    name: str
    # As the readers in `torchweld.binary` do.
    machine: str
    # The folder under a CUDA toolkit's targets/.
    cuda_target: str


X86_64 = Processor("x86_64", "x86_64", "x86_64-linux")
AARCH64 = Processor("aarch64", "arm64", "sbsa-linux")
