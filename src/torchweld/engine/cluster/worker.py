"""The part that runs on a worker, which has torchweld but no torch, project or toolkit yet."""

import functools
import subprocess
import sysconfig
import threading
import time
import zlib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from torchweld.base import process
from torchweld.base.findings import TorchweldError
from torchweld.base.process import Completed
from torchweld.kit import conda, pypi
from torchweld.kit.cuda import installed_toolkits
from torchweld.kit.model import numbers
from torchweld.target.platform import Platform
from torchweld.toolchain import device_tools
from torchweld.toolchain.device_tools import DeviceCommand, Outcome, Toolkit

# A tool that runs for longer is taken to hang.
_TIME_LIMIT = 3 * 3600
_lock = threading.Lock()


class Refusal(NamedTuple):
    worker: str
    reason: str


def packed(files: Mapping[str, bytes]) -> dict[str, bytes]:
    return {name: zlib.compress(content, 1) for name, content in files.items()}


def unpacked(files: Mapping[str, bytes]) -> dict[str, bytes]:
    return {name: zlib.decompress(content) for name, content in files.items()}


def run(toolkit: Toolkit, command: DeviceCommand) -> Outcome | Refusal:
    """Its inputs and outputs are packed."""
    import distributed

    worker = distributed.get_worker()
    with _lock:
        nvcc = _find_or_fetch(toolkit)
    if isinstance(nvcc, str):
        return Refusal(worker.address, nvcc)
    task, deadline = (
        worker.state.tasks.get(worker.get_current_task()),
        time.monotonic() + _TIME_LIMIT,
    )

    def start(words: process.Command, cwd: Path) -> Completed:
        with process.started(
            words, cwd=cwd, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        ) as child:
            # Dask only marks a task whose client has gone. Leaving the block kills the tool.
            while task and task.state != "cancelled" and time.monotonic() < deadline:
                with suppress(subprocess.TimeoutExpired):
                    printed = child.communicate(timeout=0.2)[0]
                    return Completed(child.returncode, printed)
        return Completed(process.TIMED_OUT, b"")

    done, outputs = device_tools.run(command._replace(inputs=unpacked(command.inputs)), nvcc, start)
    return Outcome(done, packed(outputs))


@functools.cache
def _find_or_fetch(wanted: Toolkit) -> Path | str:
    """The nvcc of a toolkit with the client's very programs, or why there is none."""
    host = Platform.host()

    def is_the_same(nvcc: Path) -> bool:
        with suppress(OSError):
            return device_tools.identity(nvcc) == wanted.identity
        return False

    if found := next(filter(is_the_same, (e.value.nvcc for e in installed_toolkits(host))), None):
        return found
    try:
        if numbers(wanted.release) >= (13,):
            wheels = [f"nvidia-{name}=={wanted.release}" for name in ("cuda-nvcc", "nvvm")]
            root = pypi.site(wheels, host, sysconfig.get_python_version(), ["--no-deps"])
        else:
            packages = ("cuda-nvcc-tools", "cuda-nvcc-impl")
            root = conda.prefix([f"{name}=={wanted.release}" for name in packages], host)
    except TorchweldError as error:
        return error.findings[0].message
    fetched = (*root.glob("nvidia/*/bin/nvcc"), *root.glob("bin/nvcc"))
    return next(
        filter(is_the_same, fetched), f"its CUDA {wanted.release} differs from this machine's"
    )
