"""The machine code of each kernel in an object or a binary, as NVIDIA's disassembler prints it."""

import functools
import os
import re
import subprocess
import sysconfig
import tempfile
from pathlib import Path

from torchweld.kit import pypi
from torchweld.target.platform import Platform


@functools.cache
def _tools():
    wheels = ["nvidia-cuda-cuobjdump", "nvidia-cuda-nvdisasm"]
    site = pypi.site(wheels, Platform.host(), sysconfig.get_python_version())
    return next(site.glob("nvidia/*/bin"))


def _listings(content):
    """Of each fat binary by itself, since cuobjdump reads only its own system's executables."""
    env = {**os.environ, "NVDISASM_PATH": str(_tools())}
    for header in re.finditer(rb"\x50\xed\x55\xba\x01\x00\x10\x00(.{8})", content, re.DOTALL):
        end = header.end() + int.from_bytes(header[1], "little")
        with tempfile.TemporaryDirectory() as folder:
            (file := Path(folder, "code.fatbin")).write_bytes(content[header.start() : end])
            yield subprocess.check_output(
                [_tools() / "cuobjdump", "-sass", file], env=env, text=True
            )


def of(path):
    """By architecture and name. A private name holds a digest of its file, which is left out."""
    kernels = {}
    for part in "".join(_listings(path.read_bytes())).split("code for ")[1:]:
        architecture = part.split(maxsplit=1)[0]
        for function in part.split("Function : ")[1:]:
            name, _, code = function.partition("\n")
            kernels.setdefault((architecture, public_name(name)), []).append(
                re.findall(r"/\*[0-9a-f]{4,}\*/.*|/\* 0x\w+ \*/", code)
            )
    return {key: sorted(codes) for key, codes in kernels.items()}


def public_name(name):
    while found := re.search(r"(\d\d)_(GLOBAL__N_|INTERNAL)", name):
        name = name[: found.start()] + "@" + name[found.end(1) + int(found[1]) :]
    return name
