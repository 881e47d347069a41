"""A torch that imports in milliseconds, for the few things that most setup.py files ask.

Its answers come from the real torch's files, and `torch.utils.cpp_extension` is the real module.
Any other question gives up, and setup.py is run again with the real torch.
"""

import functools
import importlib
import importlib.abc
import importlib.util
import os
import re
import sys
import types
from collections.abc import Callable
from typing import Any, NoReturn

# These import nothing of torch's native code.
_PURE = re.compile(
    r"torch\.(version|torch_version|_appdirs|_vendor(\..*)?"
    r"|utils\.(cpp_extension|file_baton|_filelock|_cpp_extension_versioner|hipify(\..*)?))"
)


def install(native: dict[str, Any], cuda: dict[str, Any], give_up: Callable[[], NoReturn]) -> None:
    """`native` has what `torch._C` would say, and `cuda` the functions of `torch.cuda`."""
    spec = importlib.util.find_spec("torch")
    if spec is None or spec.origin is None:
        return
    root = os.path.dirname(spec.origin)

    class Module(types.ModuleType):
        def __getattr__(self, name: str) -> Any:
            if name.startswith("__") and name != "__config__":
                raise AttributeError(name)
            return importlib.import_module(f"{self.__name__}.{name}")

    class Finder(importlib.abc.MetaPathFinder):
        def find_spec(self, fullname: str, path: Any, target: Any = None) -> None:
            if fullname.startswith("torch.") and not _PURE.fullmatch(fullname):
                give_up()

    class ParallelInfo(str):
        def __contains__(self, text: object) -> bool:
            return super().__contains__(str(text)) if "OpenMP" in str(text) else give_up()

    def add(name: str, **attributes: Any) -> Any:
        module = sys.modules[name] = Module(name)
        folder = os.path.join(os.path.dirname(root), *name.split("."))
        module.__dict__.update(__path__=[folder], __file__=os.path.join(folder, "__init__.py"))
        module.__dict__.update(attributes)
        parent, _, last = name.rpartition(".")
        if parent:
            setattr(sys.modules[parent], last, module)
        return module

    torch = add("torch", __spec__=spec)
    sys.meta_path.insert(0, Finder())
    version = torch.version
    with open(os.path.join(root, "include", "ATen", "Config.h"), encoding="utf-8") as file:
        has_openmp = "#define AT_PARALLEL_OPENMP 1" in file.read()
    if getattr(version, "hip", None) or getattr(version, "xpu", None) or not has_openmp:
        give_up()
    has_cuda = version.cuda is not None

    torch.__version__ = torch.torch_version.__version__
    torch.compiled_with_cxx11_abi = lambda: native["_GLIBCXX_USE_CXX11_ABI"]
    add("torch._C", **native)
    add("torch.__config__", parallel_info=lambda: ParallelInfo("ATen parallel backend: OpenMP"))
    add("torch.utils", cmake_prefix_path=os.path.join(root, "share", "cmake"))
    add("torch.cuda", **{"_is_compiled": lambda: has_cuda, **cuda})
    add("torch.xpu", is_available=lambda: False, _is_compiled=lambda: False)
    add("torch.monitor", _WaitCounter=lambda name: give_up())
    add(
        "torch._utils_internal",
        get_file_path=functools.partial(os.path.join, os.path.dirname(root)),
    )
    add("torch.backends")
    add("torch.backends.openmp", is_available=lambda: True)
    add("torch.backends.mps", is_available=lambda: False, is_built=lambda: False)
