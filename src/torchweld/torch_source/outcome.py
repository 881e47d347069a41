"""Turn a finished build into a torch that `torchweld build` takes, and check that it loads."""

from pathlib import Path

from torchweld.base import cache, process, progress
from torchweld.base.findings import Artifact, Result, TorchweldError, UsageError
from torchweld.binary import zips
from torchweld.causes import failure
from torchweld.diagnose.explain import explain_text
from torchweld.kit import torch as torches
from torchweld.kit.model import Torch
from torchweld.torch_source import static_link
from torchweld.torch_source.plan import wheel_folder
from torchweld.torch_source.request import SourceRequest
from torchweld.torch_source.tools import Tools

_LOAD = "import ctypes, sys; ctypes.CDLL(sys.argv[1])"


def collect(request: SourceRequest, tools: Tools) -> Result:
    if request.targets:
        return Result()
    if request.makes_wheel:
        wheel = next(wheel_folder(request).glob("*.whl"))
        artifact = Artifact(request.output / wheel.name, "wheel")
        torch = _describe(_unpacked(wheel, request.own_folder / "site"))
    else:
        torch = _describe(request.install_folder)
        name = tools.platform.static_library if request.static else tools.platform.shared_library
        artifact = Artifact(torch.root, "static" if request.static else "shared")
        if not (core := torch.lib_dir / name("torch_cpu")).is_file():
            raise failure("result-incomplete", f"The build did not install {core}.")
    if request.static:
        static_link.record(request.build_folder, torch.root, request.build_type or "", tools.runner)
    else:
        core = torch.lib_dir / tools.platform.shared_library("torch_cpu")
        load = [str(tools.python.executable), "-I", "-c", _LOAD, tools.runner.path(core)]
        require_start(f"loading {core.name}", load, tools)
    return Result([artifact], extra={"torch": str(torch.root)})


def _describe(folder: Path) -> Torch:
    try:
        return torches.describe(folder)
    except UsageError:
        message = f"{folder} lacks torch's version.h or its torch_cpu library."
        raise failure("result-incomplete", message) from None


def _unpacked(wheel: Path, folder: Path) -> Path:
    cache.remove(folder)
    with progress.activity("unpacking the wheel"):
        return zips.unpack(wheel, folder)


def require_start(activity: str, command: process.Command, tools: Tools) -> None:
    """Run `command`, which fails if a library is missing or a static initialiser throws."""
    with progress.activity(activity):
        done = tools.runner.run(command, timeout=300)
    if not done.ok:
        output = done.output or f"error: {activity} ended with status {done.status}"
        raise TorchweldError(*explain_text(output, failed=True))
