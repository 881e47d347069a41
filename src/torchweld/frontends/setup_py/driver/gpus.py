"""Give torch.cuda the answers of a machine with the GPUs that the build is for."""

import contextlib
import types
from collections.abc import Sequence
from typing import Any

from .import_hook import after_import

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
    """Patch torch.cuda only after `import torch`, whose own code would try to use these GPUs."""

    def patch(torch: Any) -> None:
        if hasattr(torch, "cuda"):
            vars(torch.cuda).update(answers(numbers))

    after_import("torch", patch)
