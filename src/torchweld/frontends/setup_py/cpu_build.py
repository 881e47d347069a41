"""Get a CPU build from a setup.py that goes for CUDA."""

import json
import os
import re
from dataclasses import replace

from torchweld.base.text import read_text
from torchweld.frontends.setup_py import reader
from torchweld.frontends.setup_py.evaluate import Setup, SetupFailed
from torchweld.project.model import Project

_FOR_CPU = r"(?:\w+_)?(?:CPU_ONLY|ONLY_CPU|FORCE_CPU|(?:NO|DISABLE|WITHOUT|SKIP)_(?:CUDA|GPU)\w*)"
_FOR_CUDA = r"(?:\w+_)?(?:USE|WITH|ENABLE|BUILD)_(?:CUDA|GPU)"
_CONSTANT = re.compile(rf"(?im)^(?:({_FOR_CPU}) *= *False|({_FOR_CUDA}) *= *True)\b")
_VARIABLE = re.compile(
    rf"""(?:getenv\(|environ(?:\.get\(|\[))\s*["'](?:({_FOR_CPU})|({_FOR_CUDA}))["']"""
)


def switches(script: str) -> tuple[dict[str, bool], dict[str, str]]:
    """The constants and the environment variables of a setup.py, set for a CPU build."""
    constants = {cpu or cuda: bool(cpu) for cpu, cuda in _CONSTANT.findall(script)}
    variables = {cpu or cuda: "1" if cpu else "0" for cpu, cuda in _VARIABLE.findall(script)}
    return constants, variables


def attempt(setup: Setup) -> tuple[Project, str] | None:
    """The project as its own CPU mode describes it, if it has one, and how that was chosen.

    The user's variables stand.
    """
    constants, variables = switches(read_text(setup.root / "setup.py"))
    variables = {name: value for name, value in variables.items() if name not in os.environ}
    told = {**setup.variables, **variables, "TORCHWELD_CPU_SWITCHES": json.dumps(constants)}
    try:
        project = reader.read(replace(setup, variables=told, gpus=()))
    except SetupFailed:
        return None
    settings = [f"{name}={value}" for name, value in {**constants, **variables}.items()]
    how = f"with its own {' and '.join(settings)}" if settings else "as on a machine without nvcc"
    return project, how
