"""Notice that a setup.py has left out the project's kernels, and find the switch that did it."""

import re
from pathlib import Path

from torchweld.base.findings import Finding
from torchweld.base.text import read_text
from torchweld.causes import finding
from torchweld.project.model import Project
from torchweld.project.own_files import own_files

_NOT_THE_PRODUCT = re.compile(
    r"(?i)tests?|examples?|samples?|bench\w*|docs?|tutorials?|(third|3rd)[-_]?party|external|build"
)
_SWITCH = re.compile(
    r"""(?:getenv\(|environ(?:\.get\(|\[))\s*["'](\w+)|["'](\w+)["']\s+(?:not\s+)?in\s+os\.environ"""
    r"""|["'](--[\w-]+)["']"""
)
_ABOUT_KERNELS = re.compile(r"(?i)cuda|gpu|cpu|kernel|ext|ops|build")
_TOLD_ALREADY = ("CUDA_HOME", "CUDA_PATH", "TORCH_CUDA_ARCH_LIST")


def left_out(project: Project) -> Finding | None:
    """None, too, for a package that ships its kernels' source, to compile it on first use."""
    if project.needs_cuda or project.distribution is None:
        return None
    shipped = set(project.distribution.files.values())
    kernels = [Path(each) for each in own_files(project.root) if each.lower().endswith(".cu")]
    names = [each.relative_to(project.root) for each in kernels]
    names = [each for each in names if not any(map(_NOT_THE_PRODUCT.fullmatch, each.parts[:-1]))]
    if not names or not shipped.isdisjoint(kernels):
        return None
    read = map("".join, _SWITCH.findall(read_text(project.root / "setup.py")))
    switches = [
        e for e in dict.fromkeys(read) if _ABOUT_KERNELS.search(e) and e not in _TOLD_ALREADY
    ]
    message = f"setup.py leaves out the project's kernels, such as {names[0].as_posix()}."
    fix = (
        f"It reads {', '.join(switches)}: set the one that turns them on."
        if switches
        else "See in setup.py what turns them on."
    )
    return finding(
        "cuda-file-not-compiled",
        message,
        fix=f"{fix} If you do not want them, add --no-kernels.",
        severity="warning",
    )
