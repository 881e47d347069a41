"""Load what an earlier build left if it still holds; otherwise have it built first."""

import importlib.util
import os
import sys
import threading
from collections import defaultdict
from pathlib import Path
from typing import Any, Literal, TypedDict

from torchweld.base import cache
from torchweld.engine.inputs import Inputs, Record
from torchweld.jit import builder, environment

_READ_BY_THE_BUILD = (
    *("PATH", "CC", "CXX", "CFLAGS", "CXXFLAGS", "CPPFLAGS", "LDFLAGS", "LIBRARY_PATH"),
    *("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "GCC_EXEC_PREFIX", "COMPILER_PATH"),
    *("CL", "_CL_", "LINK", "_LINK_", "INCLUDE", "LIB", "TORCHWELD_MSVC_ROOT"),
    *("CUDA_HOME", "CUDA_PATH", "CUDAHOSTCXX", "CUDA_VISIBLE_DEVICES", "TORCH_CUDA_ARCH_LIST"),
    *("NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "NVCC_CCBIN"),
)


class Request(TypedDict):
    name: str
    sources: list[str]
    flags: list[str]
    cuda_flags: list[str]
    link_flags: list[str]
    include_dirs: list[str]
    with_cuda: bool
    kind: Literal["module", "library", "program"]


class Receipt(TypedDict):
    """A finished build, and all that would make it stale."""

    path: str
    roots: dict[str, str]
    inputs: list[Record] | None


# What this process has loaded under each name, oldest first.
_loaded: dict[str, list[tuple[object, Receipt, Any]]] = defaultdict(list)
_locks: dict[str, threading.Lock] = defaultdict(threading.Lock)


def load(request: Request, copy_to: "str | os.PathLike[str] | None", *, verbose: bool) -> Any:
    name = request["name"]
    if not (name.isascii() and name.isidentifier()):
        raise ValueError(f"The extension's name must be a C identifier, which {name!r} is not.")
    asked = (request, _variables())
    with _locks[name]:
        for earlier, receipt, result in _loaded[name]:
            if earlier == asked and _holds(receipt):
                return result
        # A process cannot unload a module, so changed code needs a new name.
        versioned = request.copy()
        if _loaded[name] and request["kind"] == "module":
            versioned["name"] = f"{name}_v{len(_loaded[name])}"
        receipt = _receipt(versioned, verbose)
        path = Path(receipt["path"])
        if copy_to is not None:
            cache.write(Path(copy_to, path.name), path.read_bytes()).chmod(0o755)
        result = _open(versioned, path)
        _loaded[name].append((asked, receipt, result))
        return result


def _variables() -> list[str | None]:
    return [environment.users_value(name) for name in _READ_BY_THE_BUILD]


def _holds(receipt: Receipt) -> bool:
    inputs = Inputs({name: Path(root) for name, root in receipt["roots"].items()})
    return (
        receipt["inputs"] is not None
        and cache.is_sealed(Path(receipt["path"]))
        and all(map(inputs.holds, receipt["inputs"]))
    )


def _receipt(request: Request, verbose: bool) -> Receipt:
    import torch

    torch_root = os.path.dirname(torch.__file__)
    identity = cache.key(request, torch_root, sys.executable, sys.version, _variables())
    record = cache.build_dir("jit", identity)
    kept: Receipt | None = cache.load(record)
    return kept if kept and _holds(kept) else _build(request, torch_root, record, verbose)


def _build(request: Request, torch_root: str, record: Path, verbose: bool) -> Receipt:
    try:
        receipt: Receipt = builder.ask({"request": request, "torch": torch_root}, verbose=verbose)
    except builder.Refused as reason:
        raise RuntimeError(f"Error building extension '{request['name']}':\n{reason}") from None
    cache.save(record, receipt)
    return receipt


def _open(request: Request, path: Path) -> Any:
    if request["kind"] == "module":
        spec = importlib.util.spec_from_file_location(request["name"], path)
        assert spec is not None and spec.loader is not None
        module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        return module
    if request["kind"] == "library":
        import torch

        torch.ops.load_library(str(path))
    return str(path)
