"""Runs the Windows programs of a cross build for CMake: checks, code generators and tests."""

import os
import sys
from pathlib import Path

from torchweld.base import process
from torchweld.kit.runner import runner_for
from torchweld.target.platform import Platform

# The build's own folders of DLLs.
SEARCH_VARIABLE = "TORCHWELD_DLL_PATH"
# A crashed program can spin for ever under Wine.
_TIME_LIMIT = 3600


def main(search_path: str, *command: str) -> int:
    folders = f"{os.environ.get(SEARCH_VARIABLE, '')}:{search_path}".split(":")
    runner = runner_for(Platform.WINDOWS)
    done = process.run(
        runner.command(command),
        env=runner.environment(search_first=map(Path, filter(None, folders))),
        timeout=_TIME_LIMIT,
        split_errors=True,
    )
    sys.stdout.buffer.write(done.raw)
    sys.stderr.buffer.write(done.raw_errors)
    return done.status


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
