"""Give torch.cuda the answers of a machine with the GPUs that the build is for."""

import contextlib
import importlib.machinery
import sys
import types
from collections.abc import Sequence
from typing import Any

# Scripts that choose a number of jobs or a kernel by memory need some figure.
_MEMORY = 24 << 30


def answers(numbers: Sequence[int]) -> dict[str, Any]:
    """`numbers` has 86 for a GPU of compute capability 8.6. Without any, there is no GPU."""
    found = {"is_available": lambda: bool(numbers), "device_count": lambda: len(numbers)}

    def capability(device: Any = None) -> tuple[int, int]:
        if isinstance(device, str):
            device = int(device.partition(":")[2] or 0)
        return divmod(numbers[getattr(device, "index", device) or 0], 10)

    def name(device: Any = None) -> str:
        return "NVIDIA GPU of compute capability {}.{}".format(*capability(device))

    def properties(device: Any = None) -> Any:
        major, minor = capability(device)
        return types.SimpleNamespace(
            major=major, minor=minor, name=name(device), total_memory=_MEMORY
        )

    about_them = {
        "get_device_capability": capability,
        "get_device_name": name,
        "get_device_properties": properties,
        "get_arch_list": lambda: [f"sm_{number}" for number in numbers],
        "current_device": lambda: 0,
        "device": lambda _: contextlib.nullcontext(),
        "set_device": lambda _: None,
        "init": lambda: None,
        "_is_compiled": lambda: True,
    }
    return {**found, **(about_them if numbers else {})}


def show_to_real_torch(numbers: Sequence[int]) -> None:
    """Only once it has started, since its own modules would take them at their word."""

    class Finder:
        def find_spec(self, fullname: str, path: Any, target: Any = None) -> Any:
            spec: Any = fullname == "torch" and importlib.machinery.PathFinder.find_spec(fullname)
            if not spec:
                return None
            execute = spec.loader.exec_module

            def execute_and_change(module: Any) -> None:
                execute(module)
                if hasattr(module, "cuda"):
                    vars(module.cuda).update(answers(numbers))

            spec.loader.exec_module = execute_and_change
            return spec

    sys.meta_path.insert(0, Finder())
