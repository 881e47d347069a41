"""Import what was installed, in the environment's own Python, to see what the audit cannot."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from torchweld.base import process, progress
from torchweld.base.findings import Finding, TorchweldError
from torchweld.causes import finding
from torchweld.diagnose.explain import explain_text
from torchweld.install.environment import Environment
from torchweld.package.built_for import WheelFacts

_STARTED = "torchweld imports "
_IMPORT = f"""
import importlib, os, sys, torch
for name in sys.argv[1:]:
    print("{_STARTED}" + name, flush=True)
    importlib.import_module(name)
os._exit(0)
"""
_TIME_LIMIT = 300
_NO_DRIVER = r"libcuda\.so\.1: cannot open|Found no NVIDIA driver|No CUDA GPUs are available"


def check(wheels: Sequence[WheelFacts], environment: Environment, folder: Path) -> list[Finding]:
    """Raises if a binary does not load. A failure of the package's Python code is a warning."""
    names = sorted({name for wheel in wheels for name in modules_of(wheel)})
    if not names:
        return []
    what = ", ".join(names)
    with progress.activity(f"importing {what}"):
        command = [str(environment.python.executable), "-c", _IMPORT, *names]
        # Bytecode files are in no RECORD, so a rollback would leave them behind.
        variables = {**os.environ, "PYTHONDONTWRITEBYTECODE": "1"}
        done = process.run(command, cwd=folder, env=variables, timeout=_TIME_LIMIT)
    if done.ok:
        return []
    _, has_torch, output = done.output.rpartition(_STARTED)
    if has_torch:
        what, _, output = output.partition("\n")
    evidence = output.strip().splitlines()[-3:]
    if not has_torch:
        message = f"{what} was not tried, because torch itself does not import."
        fix = "Run `torchweld doctor`."
    elif re.search(_NO_DRIVER, output):
        message = f"{what} was not imported, because this machine has no GPU driver."
        return [finding("not-checked", message, evidence=evidence[-1:], severity="note", fix="")]
    elif missing := re.search(r"ModuleNotFoundError: No module named '(\w+)", output):
        message = f"{what} imports {missing[1]}, which is not installed or named as a dependency."
        fix = f"Install the package that provides it, probably `torchweld install {missing[1]}`."
    else:
        known = [
            each
            for each in explain_text(output, failed=True)
            if each.severity == "error" and each.id not in ("unrecognised", "source-error")
        ]
        if known or done.status not in (1, process.TIMED_OUT):
            message = f"{what} does not load (status {done.status}), so nothing was installed."
            fix = "If it is meant for another machine, add --no-import-check."
            raise TorchweldError(
                *known, finding("import-failed", message, evidence=evidence, fix=fix)
            )
        message, fix = f"{what} is installed, but importing it fails.", None
    return [finding("import-failed", message, evidence=evidence, fix=fix, severity="warning")]


def modules_of(wheel: WheelFacts) -> set[str]:
    """What to import: the module named like the wheel, or else each top-level one with a binary."""

    def top(member: str) -> str:
        return re.split(r"[./]", member)[0]

    native = {
        top(member)
        for member in wheel.members
        if re.fullmatch(r"(?!lib[^/]*$)\w+(/\w+)*(\.[\w-]+)?\.(so|pyd)", member)
    }
    namesakes = {each for each in map(top, wheel.members) if each == wheel.name.replace("-", "_")}
    return (namesakes or native) if native else set()
