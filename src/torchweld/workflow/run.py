"""Run a command with a chosen torch, Python and packages, through Wine or qemu if need be."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from importlib.metadata import distributions
from pathlib import Path
from typing import IO

from torchweld.base import cache, process, progress
from torchweld.base.findings import UsageError
from torchweld.binary.platforms import platform_of
from torchweld.causes import failure, finding
from torchweld.jit.builder import BUILDER_VARIABLE
from torchweld.jit.environment import PREPARED_VARIABLE
from torchweld.kit import assemble, pypi, unsupported
from torchweld.kit import python as pythons
from torchweld.kit.machine import Machine
from torchweld.kit.model import KitRequest, Python, Torch
from torchweld.kit.runner import runner_for
from torchweld.package import built_for
from torchweld.package.built_for import WheelFacts
from torchweld.target.platform import Platform
from torchweld.workflow import embedded_python, hook, jit_environment

_EXACT_TORCH = re.compile(r"torch *== *([\w.+]+)")


def run(
    request: KitRequest, extras: Sequence[str], command: Sequence[str], timeout: float | None
) -> int:
    """The command's exit status."""
    if (
        unsupported.host()
        and not extras
        and replace(request, accept_msvc_license=False) == KitRequest()
    ):
        # Nothing can be built here, so run-time builds stay with torch.
        command = _resolve(command, pythons.active(), [])
        return _attach(Platform.host(), command, dict(os.environ), timeout)
    wheels = [
        _read(Path(each).absolute())
        for each in extras
        if each.endswith(".whl") and "://" not in each
    ]
    needed = [each for each in extras if not each.endswith(".whl") or "://" in each]
    # As a bare word, a file would be looked up in the index, where its name may be a stranger's.
    needed = [os.path.abspath(each) if os.path.isfile(each) else each for each in needed]
    needed += [str(each) for wheel in wheels for each in wheel.requires]
    if _is_python_with_torch(command[0]) and request.python is None:
        request = replace(request, platform=Platform.WINDOWS, python=command[0])
        command = ["python", *command[1:]]
    request = _with_defaults(request, wheels, extras, command[0])
    if (
        request.platform
        and request.platform is _platform_of(command[0])
        and not (extras or request.torch)
    ):
        # A program folder must stand on its own, so nothing is fetched or put on its path.
        return _attach(
            request.platform, command, runner_for(request.platform).environment(), timeout
        )
    torch, python = assemble.runtime(request)
    _check_torch(torch, wheels)
    # Not in the cache, where eviction could take files from under a long command.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as temporary:
        unpacked = Path(temporary)
        if wheels:
            with progress.listening(progress.Listener()):
                pypi.install_into(
                    unpacked,
                    [str(each.path) for each in wheels],
                    python.platform,
                    python.version,
                    ["--no-deps", "--no-cache"],
                )
        torch_site = [torch.site] if torch.site and torch.site not in python.import_path else []
        sites = [
            unpacked,
            *pypi.site_for(needed, python, [*torch_site, *python.import_path]),
            *torch_site,
        ]
        env = _environment(request, torch, python, sites)
        program, *arguments = _resolve(command, python, sites)
        if Path(program).absolute() == python.executable and embedded_python.ignores_path(
            python.executable
        ):
            launcher = runner_for(python.platform).path(hook.FOLDER / "_torchweld_launch.py")
            arguments = embedded_python.through(launcher, arguments)
        return _attach(python.platform, [program, *arguments], env, timeout)


def _is_program(name: str) -> bool:
    return name.lower().endswith(".exe") and Path(name).is_file()


def _platform_of(name: str) -> Platform | None:
    """Of a program that is named by its path, unless this machine's own Linux runs it."""
    if _is_program(name):
        return Platform.WINDOWS
    platform = platform_of(Path(name)) if os.sep in name else None
    return platform if platform and platform.is_cross else None


def _is_python_with_torch(name: str) -> bool:
    """As in `torchweld run -- python_embeded\\python.exe main.py`."""
    if not (_is_program(name) and Path(name).name.lower() == "python.exe"):
        return False
    homes = Path(name).absolute().parents[:2]
    return any((home / "Lib/site-packages/torch").is_dir() for home in homes)


def _read(wheel: Path) -> WheelFacts:
    if not wheel.is_file():
        fix = "Name a wheel that `torchweld build` printed."
        raise UsageError(finding("bad-usage", f"--with {wheel} does not exist.", fix=fix))
    return built_for.read(wheel)


def _with_defaults(
    request: KitRequest, wheels: Sequence[WheelFacts], extras: Sequence[str], program: str
) -> KitRequest:
    """What the options leave open, the wheels decide."""
    names = " ".join(wheel.path.name for wheel in wheels)
    tagged = (Platform.of_wheel_tag(each.path.stem.rpartition("-")[2]) for each in wheels)
    foreign = (each for each in tagged if each and each.is_cross)
    tag = re.search(r"-cp3(\d+)-cp3", names)
    cuda = re.search(r"cu(\d\d)(\d)", " ".join(wheel.built_for.flavour or "" for wheel in wheels))
    pins = (pin[1] for pin in map(_EXACT_TORCH.fullmatch, extras) if pin)
    release = next(filter(None, [*pins, *(wheel.built_for.release for wheel in wheels)]), None)
    return replace(
        request,
        platform=request.platform or _platform_of(program) or next(foreign, None),
        python=request.python or (f"3.{tag[1]}" if tag else None),
        cuda=request.cuda or (f"{cuda[1]}.{cuda[2]}" if cuda else None),
        torch=request.torch or release,
    )


def _check_torch(torch: Torch, wheels: Sequence[WheelFacts]) -> None:
    for wheel in wheels:
        release = wheel.built_for.release
        if release and not f"{torch.version}.".startswith(f"{release}."):
            message = f"{wheel.path.name} needs torch {release}, not {torch.version}."
            raise failure("built-for-other-torch", message, fix="Leave out --torch.")


def _environment(
    request: KitRequest, torch: Torch, python: Python, sites: list[Path]
) -> dict[str, str]:
    runner = runner_for(python.platform)
    search = [python.executable.parent, *(site / "bin" for site in sites)]
    if python.platform.is_windows:
        search += [python.executable.parent / "Library/bin", torch.lib_dir, *torch.mkl_dirs]
    variables = {"TORCHWELD_ACCEPT_MSVC_LICENSE": "1"} if request.accept_msvc_license else {}
    if python.platform.is_cross:
        variables |= {"PYTHONIOENCODING": "utf-8", PREPARED_VARIABLE: _prepared(request, python)}
    else:
        inherited = filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))
        sites = [*sites, *map(Path, inherited)]
        variables |= {BUILDER_VARIABLE: sys.executable, "TORCHWELD_CACHE": str(cache.root())}
    variables["PYTHONPATH"] = runner.path_list([hook.FOLDER, *sites])
    return runner.environment(variables, search)


def _prepared(request: KitRequest, python: Python) -> str:
    """Most commands compile nothing, so only the option itself downloads MSVC for one."""
    variables = {**os.environ, "TORCHWELD_ACCEPT_MSVC_LICENSE": ""}
    machine = replace(Machine.current(), environment=variables, confirm=None)
    is_windows = python.platform.is_windows
    return json.dumps(
        jit_environment.changes(python, request, machine, with_compiler=is_windows)[0]
    )


def _resolve(command: Sequence[str], python: Python, sites: list[Path]) -> list[str]:
    name, *arguments = command
    if name in ("python", "python3", "python.exe"):
        return [str(python.executable), *arguments]
    # A package's script is run from its entry point, so that it gets the chosen Python.
    for distribution in distributions(path=[*map(str, sites)]):
        for script in distribution.entry_points.select(group="console_scripts", name=name):
            call = f"import sys, {script.module}; sys.exit({script.module}.{script.attr}())"
            return [str(python.executable), "-c", call, *arguments]
    return [name, *arguments]


def _attach(
    platform: Platform, command: Sequence[str], env: dict[str, str], timeout: float | None
) -> int:
    """Run on this process's own standard streams."""
    progress.listener.ran(command)
    if not platform.needs_wine:
        program = shutil.which(command[0], path=env["PATH"])
        if program is None:
            raise UsageError(
                finding(
                    "bad-usage",
                    f"There is no program {command[0]}.",
                    fix="Add its package with --with.",
                )
            )
        whole = runner_for(platform).command([program, *command[1:]])
        return process.run_attached(whole, env=env, timeout=timeout)
    # Windows Python under Wine rejects a plain file as a standard stream, so pipes stand between.
    wine_command = runner_for(platform).command(command)
    progress.listener.pause()
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with process.started(wine_command, env=env, bufsize=0, **pipes) as child:  # type: ignore[arg-type]
        assert child.stdin and child.stdout and child.stderr
        _relay(open(0, "rb", 0, closefd=False), child.stdin)  # noqa: SIM115
        outputs = [
            _relay(source, open(number, "wb", 0, closefd=False))  # noqa: SIM115
            for number, source in ((1, child.stdout), (2, child.stderr))
        ]
        try:
            status = child.wait(timeout)
        except subprocess.TimeoutExpired:
            return process.TIMED_OUT
        for thread in outputs:
            thread.join(5)
        return status


def _relay(source: IO[bytes], target: IO[bytes]) -> threading.Thread:
    def copy() -> None:
        with suppress(OSError, ValueError), target:
            shutil.copyfileobj(source, target)

    thread = threading.Thread(target=copy, daemon=True)
    thread.start()
    return thread
