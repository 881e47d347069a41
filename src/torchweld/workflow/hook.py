"""`torchweld hook`: one .pth file that gives the hook to every process of an environment."""

import json
import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from torchweld import jit
from torchweld.base import cache, process
from torchweld.base.findings import Result, UsageError
from torchweld.causes import failure, finding
from torchweld.kit import python as pythons
from torchweld.kit import torch as torches
from torchweld.kit import unsupported
from torchweld.kit.machine import Machine
from torchweld.kit.model import KitRequest, Python
from torchweld.target.platform import Platform
from torchweld.workflow import jit_environment

FOLDER = Path(jit.__file__).with_name("hook")
_NAME = "torchweld-hook.pth"
_SITES = """
import json, site, sys, sysconfig
users = [site.getusersitepackages()] if site.ENABLE_USER_SITE else []
print(json.dumps([sys.prefix, sysconfig.get_path("purelib"), *users]))
"""
_IS_HOOKED = "import sys; sys.exit('_torchweld_hook' not in sys.modules)"
# Whatever has become of torchweld, Python starts, and without a word. The loader comes from where
# importlib.machinery has it, since importing that would take longer than all the rest.
_START = """\
try:
    if "_torchweld_hook" not in sys.modules:
        from _frozen_importlib_external import SourceFileLoader
        hook = type(sys)("_torchweld_hook")
        hook.__file__ = os.path.join(sys.prefix, {script!a})
        hook.builder = {builder!a}
        SourceFileLoader(hook.__name__, hook.__file__).exec_module(hook)
        sys.modules[hook.__name__] = hook
except (Exception, SystemExit):
    pass
"""


def on(request: KitRequest) -> Result:
    unsupported.refuse_host()
    python = _python(request)
    prefix, sites = _sites(python)
    script = FOLDER / "_torchweld_hook.py"
    # From the prefix if it can be, so that a portable environment can still be moved.
    spelt = script.relative_to(prefix) if script.is_relative_to(prefix) else script
    builder = None if prefix == Path(sys.prefix) else sys.executable
    start = _START.format(script=str(spelt), builder=builder)
    file = _write(f"import os, sys; exec({start!a}, {{'os': os, 'sys': sys}})\n", sites)
    if not process.run([python.executable, "-c", _IS_HOOKED], timeout=60).ok:
        cache.remove(file)
        raise failure(
            "hook-not-read",
            f"{python.executable} does not read the .pth files of {file.parent}.",
        )
    # Now, while someone is there to accept a licence and to wait for downloads.
    _, errors = jit_environment.changes(
        python, request, Machine.current(), with_compiler=python.platform.is_windows
    )
    warnings = [replace(each, severity="warning") for each in errors]
    return Result(findings=warnings, extra={"python": python.executable, "files": [file]})


def off(request: KitRequest) -> Result:
    python = _python(request)
    files = [site / _NAME for site in _sites(python)[1] if (site / _NAME).is_file()]
    for file in files:
        file.unlink()
    return Result(extra={"python": python.executable, "files": files})


def _python(request: KitRequest) -> Python:
    if request.python and torches.is_version(request.python):
        message = f"--python {request.python} is a version, and the hook goes into an environment."
        raise UsageError(finding("bad-usage", message, fix="Give the path of its interpreter."))
    return pythons.find(request.python, Platform.host())


def _sites(python: Python) -> tuple[Path, list[Path]]:
    """Its prefix, and the folders that packages are installed into: its own, then the user's."""
    done = process.run([python.executable, "-c", _SITES], timeout=60, split_errors=True)
    if not done.ok:
        message = f"{python.executable} does not run as Python."
        raise failure("python-not-found", message, evidence=[done.errors])
    prefix, *sites = map(Path, json.loads(done.raw.splitlines()[-1]))
    return prefix, sites


def _write(line: str, sites: list[Path]) -> Path:
    """Into the first that takes it. That of the Store's Python, or of the system's, does not."""
    for site in sites[:-1]:
        with suppress(OSError):
            return cache.write(site / _NAME, line)
    return cache.write(sites[-1] / _NAME, line)
