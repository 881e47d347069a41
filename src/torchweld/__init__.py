"""Build PyTorch native code so that it loads, fast, on Windows and Linux."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from torchweld.jit import load, load_inline

__all__ = ["load", "load_inline"]
__version__ = "0.4.0"


def __getattr__(name: str) -> Any:
    if name in __all__:
        from torchweld import jit

        return getattr(jit, name)
    raise AttributeError(f"module 'torchweld' has no attribute '{name}'")
