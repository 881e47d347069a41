"""Audit what is about to be delivered, while it is still in the cache."""

import shutil
import sys
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path

from torchweld.base import cache
from torchweld.base.cache import identity
from torchweld.base.findings import Finding, TorchweldError, has_error
from torchweld.engine.context import BuildContext
from torchweld.kit import sysroot


def check(
    files: Mapping[str, Path],
    subject: str,
    ctx: BuildContext,
    search_dirs: Sequence[Path] = (),
    sources: Mapping[str, Path] | None = None,
) -> None:
    """Audit `subject`, a file or folder among `files`. Only a pass is remembered."""
    kit = ctx.kit
    if kit.gcc and kit.platform.is_cross:
        # Without the system's libraries, no symbol could be said to be missing.
        search_dirs = [*search_dirs, sysroot.system(kit.platform) / "lib64"]

    def audit_copy() -> list[dict[str, object]]:
        from torchweld.diagnose.audit import audit

        with cache.scratch() as folder:
            for name, source in files.items():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                # The audit of one file follows links to its real name.
                if sys.platform == "win32" or name == subject:
                    shutil.copyfile(source, folder / name)
                else:
                    (folder / name).symlink_to(source.absolute())
            paths = [folder / subject]
            findings = audit(
                paths, kit.torch, python=kit.python, search_dirs=search_dirs, sources=sources
            )
        if has_error(findings):
            raise TorchweldError(*findings, *ctx.findings)
        return [asdict(each) for each in findings]

    libraries = [cache.stamp(path) for path in sorted(kit.torch.lib_dir.iterdir())]
    contents = {name: identity(path) for name, path in files.items()}
    inputs = (
        contents,
        subject,
        libraries,
        kit.python.executable,
        search_dirs,
        [*map(identity, (sources or {}).values())],
    )
    for kept in cache.remembered("audit", inputs, audit_copy):
        ctx.note(Finding.from_json(kept))
