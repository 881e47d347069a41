"""Will this wheel, library or program load? Nothing that is inspected is loaded or run."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

from torchweld.base.findings import Finding
from torchweld.diagnose.audit.examine import examine
from torchweld.diagnose.audit.setting import Setting
from torchweld.kit.model import Python, Torch
from torchweld.loader.bundles import open_bundles


def audit(
    paths: Sequence[Path],
    torch: Torch | None,
    *,
    python: Python | None = None,
    search_dirs: Sequence[Path] = (),
    model: Path | None = None,
    sources: Mapping[str, Path] | None = None,
) -> list[Finding]:
    """What stands in the way of loading wheels, folders, binaries, objects and archives.

    Root causes come first, and a sound artifact gives no error. `search_dirs` are further folders
    where the loader will look. `model` is a TorchScript file whose ops must be registered.
    `sources` are the Python files that an editable wheel points at.
    """
    with ExitStack() as stack:
        bundles, unreadable = open_bundles(paths, stack)
        for bundle in bundles if sources else ():
            bundle.sources.update({name: e.read_bytes() for name, e in (sources or {}).items()})
        return unreadable + examine(bundles, Setting(torch, python, search_dirs), model)
