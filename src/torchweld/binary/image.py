"""A linked program or shared library, in the same terms for PE and ELF."""

from collections.abc import Iterable, Mapping, Set
from pathlib import Path
from typing import TYPE_CHECKING, Any

from torchweld.target.platform import Platform

if TYPE_CHECKING:
    from torchweld.binary.files import Data
    from torchweld.binary.memory import Memory


class Exports(Set[str]):
    """Names that are looked up in the file's own index, as the loader does it.

    Asking for a few hundred of torch's 60,000 is quicker than loading a cached list of them all.
    """

    @classmethod
    def _from_iterable(cls, names: Iterable[Any]) -> frozenset[Any]:
        return frozenset(names)

    def __len__(self) -> int:
        return sum(1 for _ in self)


class Image:
    path: Path
    platform: Platform
    # "x86_64", "x86" or "arm64".
    machine: str
    is_executable: bool = False
    # The libraries that are loaded with it, in order.
    needed: tuple[str, ...] = ()
    # Raw symbol names. On Windows, "#7" stands for the ordinal 7.
    exports: Set[str] = frozenset()

    # Windows: libraries that are loaded when one of their functions is first called.
    delay_loaded: tuple[str, ...] = ()
    # Windows: the names that each of `needed` must export.
    imports_by_library: Mapping[str, tuple[str, ...]] = {}
    # Windows: (14, 44) for link.exe of MSVC 14.44, (14, 0) for lld, (2, 40) for GNU ld.
    linker_version: tuple[int, int] = (0, 0)

    # Linux: as written in the file, with $ORIGIN still in them.
    soname: str | None = None
    rpath: tuple[str, ...] = ()
    runpath: tuple[str, ...] = ()
    # Linux: the symbol versions, such as GLIBCXX_3.4.30, that it wants of each library.
    versions_needed: Mapping[str, tuple[str, ...]] = {}
    versions_defined: frozenset[str] = frozenset()

    @property
    def imports(self) -> frozenset[str]:
        """Raw names of the symbols that must be found, so without weak references."""
        return frozenset(name for names in self.imports_by_library.values() for name in names)

    def can_load(self, library: "Image") -> bool:
        return (library.platform, library.machine) == (self.platform, self.machine)

    def constants(self) -> bytes:
        """Its read-only data, where string literals are. Read from the file on each call."""
        raise NotImplementedError

    def code(self) -> bytes:
        """Its machine code. Read from the file on each call."""
        raise NotImplementedError

    def memory(self, data: "Data") -> "Memory":
        """For tracing its code. `data` is its file."""
        raise NotImplementedError
