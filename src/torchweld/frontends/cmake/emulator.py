"""Runs the programs of a cross build for CMake: checks, code generators and tests."""

import os
import sys
from pathlib import Path

from torchweld.base import process
from torchweld.binary.platforms import platform_of
from torchweld.kit.runner import runner_for
from torchweld.target.platform import Platform

# The build's own folders of shared libraries.
SEARCH_VARIABLE = "TORCHWELD_DLL_PATH"
# A crashed program can spin for ever under Wine.
_TIME_LIMIT = 3600


def main(search_path: str, *command: str) -> int:
    folders = f"{os.environ.get(SEARCH_VARIABLE, '')}:{search_path}".split(":")
    platform = platform_of(Path(command[0])) or Platform.WINDOWS
    runner, libraries = runner_for(platform), [*map(Path, filter(None, folders))]
    variables = {} if platform.is_windows else {"LD_LIBRARY_PATH": runner.path_list(libraries)}
    done = process.run(
        runner.command(command),
        env=runner.environment(variables, libraries),
        timeout=_TIME_LIMIT,
        split_errors=True,
    )
    sys.stdout.buffer.write(done.raw)
    sys.stderr.buffer.write(done.raw_errors)
    return done.status


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
