"""What torchweld does not build, refused by name before anything is fetched or compiled."""

import platform
import sys

from torchweld.base.findings import TorchweldError
from torchweld.causes import failure
from torchweld.kit.model import Torch
from torchweld.target import gpus
from torchweld.target.platform import Platform

_STOCK = "Build it with the stock tools: `pip install --no-build-isolation .`"


def host() -> str | None:
    """The name of this system, if torchweld cannot build on it."""
    if sys.platform not in ("linux", "win32"):
        return {"darwin": "macOS"}.get(sys.platform, sys.platform)
    is_known = sys.platform == "win32" or any(
        platform.machine() == each.machine for each in Platform
    )
    return None if is_known else f"Linux on {platform.machine()}"


def refuse_host() -> None:
    if name := host():
        message = (
            f"torchweld builds on Windows and on x86-64 and aarch64 Linux, and this is {name}."
        )
        raise failure("platform-not-supported", message, fix=_STOCK)


def kernels(vendor: gpus.Vendor, torch: Torch) -> TorchweldError:
    message = f"This project has {vendor.language} kernels, which torchweld does not build."
    if torch.other_gpu:
        message += (
            f" This torch is a {gpus.of_flavour(torch.flavour).name} build ({torch.other_gpu})."
        )
    return failure("platform-not-supported", message, fix=_STOCK)


def refuse_kernels(suffixes: set[str], torch: Torch) -> None:
    for vendor in (gpus.of_suffix(each, torch.flavour) for each in sorted(suffixes)):
        if vendor and not vendor.is_supported:
            raise kernels(vendor, torch)
