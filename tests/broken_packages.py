"""Builds the tiny broken projects in tests/packages with real tools, for their logs.

Each has a recipe.toml: the `cause`, the `platform`, the `steps` up to the one that fails, and
perhaps `variables` to set, what it `needs`, and whether it is too `costly` for the default run.
"""

import functools
import os
import shlex
import shutil
import sys
from pathlib import Path

import cmake
import tomli

from torchweld.base import process
from torchweld.kit import llvm
from torchweld.kit.assemble import assemble, runtime
from torchweld.kit.model import KitRequest
from torchweld.kit.runner import runner_for
from torchweld.target.platform import Platform

PACKAGES = Path(__file__).parent / "packages"
RECIPES = {
    path.parent.name: tomli.loads(path.read_text())
    for path in sorted(PACKAGES.glob("*/recipe.toml"))
}


def captured(name):
    return PACKAGES / name / "captured.log"


@functools.cache
def kit_for(platform):
    request = KitRequest(platform=Platform(platform))
    return assemble(request, *runtime(request))[0]


def _run(words, folder, kit, variables):
    program, *arguments = words
    if program in ("cl", "link", "lib"):
        runner = runner_for(kit.platform)
        prompt = {
            "INCLUDE": runner.path_list(kit.msvc.include_dirs),
            "LIB": runner.path_list(kit.msvc.lib_dirs),
        }
        command = [kit.msvc.bin_dir / f"{program}.exe", *arguments]
        return runner.run(command, cwd=folder, variables=prompt | variables, timeout=300)
    clang = [*llvm.tool("clang"), "--driver-mode=g++", "-resource-dir", llvm.resource_dir()]
    programs = {
        "python": [sys.executable],
        "cmake": [Path(cmake.CMAKE_BIN_DIR, "cmake")],
        "clang": clang if kit.platform.is_windows else [*clang, "--target=x86_64-linux-gnu"],
        "ld.lld": llvm.tool("ld.lld"),
    }
    command = [*programs.get(program, [program]), *arguments]
    return process.run(command, cwd=folder, env={**os.environ, **variables}, timeout=300)


def failing_log(name, scratch):
    """Each command and its output, as a terminal shows them. The last one must fail."""
    recipe = RECIPES[name]
    kit = kit_for(recipe["platform"])
    torch = runner_for(kit.platform).path(kit.torch.root)
    folder = shutil.copytree(PACKAGES / name, scratch / name)
    log = ""
    for step in recipe["steps"]:
        words = [word.replace("{torch}", torch) for word in shlex.split(step)]
        done = _run(words, folder, kit, recipe.get("variables", {}))
        log += f"$ {' '.join(words)}\n{done.output}"
        assert done.ok is (step is not recipe["steps"][-1]), log
    return log
