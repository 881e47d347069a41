"""The little that must be known of each processor's instructions to follow calls and addresses."""

from collections.abc import Iterator
from typing import Protocol

from torchweld.binary.instructions import aarch64, x86_64
from torchweld.target import processors


class InstructionSet(Protocol):
    def is_call(self, code: bytes, offset: int) -> bool:
        """Whether the relocation at `offset` names a function that is jumped to."""
        ...

    def targets(self, code: bytes, start: int) -> Iterator[tuple[int, int, bool]]:
        """For each address in code that lies at `start`: where, which, and if it is jumped to.

        A jump through a pointer gives the pointer's address. Some may be no addresses at all, so
        callers keep only those that are the start of something.
        """
        ...

    def thunk(self, code: bytes, start: int) -> tuple[int, bool] | None:
        """Where code that does nothing but jump leads, and whether a pointer lies there."""
        ...

    def operands(self, code: bytes, value: bytes) -> Iterator[int]:
        """Each place where an instruction holds the constant, which has 1, 2, 4 or 8 bytes."""
        ...


BY_MACHINE: dict[str, InstructionSet] = {
    processors.X86_64.machine: x86_64,
    processors.AARCH64.machine: aarch64,
}
