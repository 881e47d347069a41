"""The machine code of each kernel in an object or a binary, as NVIDIA's disassembler prints it."""

import functools
import os
import re
import subprocess
import sysconfig

from torchweld.kit import pypi
from torchweld.target.platform import Platform


@functools.cache
def _tools():
    wheels = ["nvidia-cuda-cuobjdump", "nvidia-cuda-nvdisasm"]
    site = pypi.site(wheels, Platform.host(), sysconfig.get_python_version())
    return next(site.glob("nvidia/*/bin"))


def of(path):
    """By architecture and name. A private name holds a digest of its file, which is left out."""
    env = {**os.environ, "NVDISASM_PATH": str(_tools())}
    done = subprocess.run(
        [_tools() / "cuobjdump", "-sass", path], env=env, capture_output=True, text=True
    )
    kernels = {}
    for part in done.stdout.split("code for ")[1:]:
        for function in part.split("Function : ")[1:]:
            name, _, code = function.partition("\n")
            kernels.setdefault((part.split()[0], public_name(name)), []).append(
                re.findall(r"/\*[0-9a-f]{4,}\*/.*|/\* 0x\w+ \*/", code)
            )
    return {key: sorted(codes) for key, codes in kernels.items()}


def public_name(name):
    while found := re.search(r"(\d\d)_(GLOBAL__N_|INTERNAL)", name):
        name = name[: found.start()] + "@" + name[found.end(1) + int(found[1]) :]
    return name
