"""Fetch conda-forge packages for any platform into a cached prefix."""

import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from torchweld.base import cache, process, progress
from torchweld.causes import failure
from torchweld.kit import network, pypi
from torchweld.target.platform import Platform


def prefix(
    specs: Sequence[str],
    platform: Platform,
    finish: Callable[[Path], None] = lambda prefix: None,
    *recipe: object,
) -> Path:
    """A folder with `specs` and their dependencies. No package's own scripts are run.

    `finish` changes a new one, and `recipe` tells that apart. Its files are hard links, so they
    may be replaced but not written to.
    """
    name = f"{platform.value}-{cache.key(sorted(specs), *recipe)[:12]}"
    folder = cache.downloads_dir("conda", name)

    def fill(partial: Path) -> None:
        what = f"{', '.join(specs)} for {platform.value} from conda-forge"
        # In a process of its own, because the solver needs the event loop and its own threads.
        command = [sys.executable, "-m", __name__, partial, folder, platform.conda_subdir, *specs]
        with progress.activity(f"fetching {what}"):
            env = {**network.variables(pypi.pip_settings()), **os.environ}
            done = process.run([str(part) for part in command], env=env)
        if not done.ok:
            raise failure(
                "download-failed",
                f"Could not fetch {what}.",
                evidence=done.output.strip().splitlines()[-6:],
                fix="Check the names and the network; TORCHWELD_CONDA_CHANNEL names a mirror.",
            )
        finish(partial)

    return cache.fetched(folder, fill)


async def _install(partial: Path, final: Path, subdir: str, specs: Sequence[str]) -> None:
    import rattler

    records = await rattler.solve(
        [os.environ.get("TORCHWELD_CONDA_CHANNEL", "conda-forge")],
        specs,
        gateway=rattler.Gateway(cache_dir=cache.downloads_dir("conda", "index")),
        platforms=[rattler.Platform(subdir), rattler.Platform("noarch")],
        virtual_packages=_virtual_packages(subdir),
    )
    await rattler.install(
        records,
        target_prefix=partial,
        alternative_target_prefix=final,
        cache_dir=cache.downloads_dir("conda", "packages"),
        platform=rattler.Platform(subdir),
        execute_link_scripts=False,
        show_progress=False,
    )


def _virtual_packages(subdir: str) -> Any:
    import rattler

    if subdir == Platform.host().conda_subdir:
        return rattler.VirtualPackage.detect()
    names = {"__win": "10"} if subdir == "win-64" else {"__unix": "0", "__glibc": "2.28"}
    return [
        rattler.GenericVirtualPackage(
            rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0")
        )
        for name, version in names.items()
    ]


if __name__ == "__main__":
    import asyncio

    # The parent shows what is printed, and the solver's message says it all.
    sys.tracebacklimit = 0
    asyncio.run(_install(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3], sys.argv[4:]))
    # The solver's threads can crash an interpreter that shuts down in order.
    os._exit(0)
