"""What differs between operating systems, apart from their compilers."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, eq=False)
class System:
    name: str
    # The compiler that torch itself is built with.
    own_compiler: Literal["gcc", "msvc"]
    object_suffix: str
    # File names, in which {} stands for the name of the target.
    executable: str
    shared_library: str
    static_library: str
    # Of a Python module that names no Python, and of one for the stable ABI.
    module_suffix: str
    abi3_suffix: str
    # Makes equal the names that its loader takes for one library.
    fold: Callable[[str], str]
    # The variables that send its loader and its linker to further folders.
    loader_variable: str
    linker_variable: str
    # The values of PEP 508's environment markers.
    markers: Mapping[str, str]


LINUX = System(
    name="linux",
    own_compiler="gcc",
    object_suffix=".o",
    executable="{}",
    shared_library="lib{}.so",
    static_library="lib{}.a",
    module_suffix=".so",
    abi3_suffix=".abi3.so",
    fold=str,
    loader_variable="LD_LIBRARY_PATH",
    linker_variable="LIBRARY_PATH",
    markers={"sys_platform": "linux", "platform_system": "Linux", "os_name": "posix"},
)
WINDOWS = System(
    name="windows",
    own_compiler="msvc",
    object_suffix=".obj",
    executable="{}.exe",
    shared_library="{}.dll",
    static_library="{}.lib",
    module_suffix=".pyd",
    abi3_suffix=".pyd",
    fold=str.lower,
    loader_variable="PATH",
    linker_variable="LIB",
    markers={"sys_platform": "win32", "platform_system": "Windows", "os_name": "nt"},
)
