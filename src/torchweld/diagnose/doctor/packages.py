"""A damaged torch, and extensions such as torchvision that were built for another one."""

import re
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from torchweld.base import cache
from torchweld.base.findings import Finding
from torchweld.causes import finding
from torchweld.diagnose.audit import audit
from torchweld.diagnose.doctor.environment import Environment
from torchweld.kit.model import Torch

_CAUSES = ("built-for-other-torch", "cxx11-abi-mismatch", "cpu-only-torch", "mingw-toolchain")
_NEEDS_TORCH = re.compile(rb"^Requires-Dist: torch\b(?![-_])(?!.*extra)", re.MULTILINE)
_FIRST_FILES = re.compile(r"^torch/((?:lib/)?[^/,]+),[^,]*,(\d+)$", re.MULTILINE)
# So that the whole command stays under two seconds among many large packages.
_SECONDS = 0.7


def check(environment: Environment) -> Iterator[Finding]:
    if environment.torch is None:
        return
    yield from _damage(environment.torch)
    deadline, unchecked = time.monotonic() + _SECONDS, []
    for info, names in sorted(environment.package_binaries.items(), key=lambda each: len(each[1])):
        name = info.name.partition("-")[0]
        if not _uses_torch(info):
            continue
        if time.monotonic() > deadline:
            unchecked.append(name)
            continue
        tops = {each.partition("/")[0] for each in names} - {".."}
        paths = [path for top in sorted(tops) if (path := info.parent / top).exists()]
        findings = audit(paths, environment.torch, python=environment.python)
        if first := next((each for each in findings if each.id in _CAUSES), None):
            message = f"The installed {name}: {first.message}"
            # It stands in the way of that package, and not of a build.
            severity = "warning" if first.severity == "error" else first.severity
            yield replace(first, message=message, evidence=first.evidence[:3], severity=severity)
    if unchecked:
        message = f"There was no time to check {', '.join(unchecked)} against this torch."
        fix = f"Run `torchweld audit {' '.join(unchecked)}`."
        yield finding("not-checked", message, fix=fix, severity="note")


def _damage(torch: Torch) -> Iterator[Finding]:
    """Only the files that an import starts with are looked at, and only their sizes."""
    # conda's recipe moves files away after pip has listed them.
    site = None if torch.prefix else torch.site
    for record in site.glob("torch-*.dist-info/RECORD") if site else ():
        changed = [
            path
            for name, size in _FIRST_FILES.findall(record.read_text("utf-8", errors="replace"))
            if (cache.stamp(path := torch.root / name) or [-1])[0] != int(size)
        ]
        if changed:
            yield finding(
                "torch-damaged",
                "Some of torch's files are missing, or not as they were installed.",
                evidence=changed[:5],
                severity="warning",
            )


def _uses_torch(info: Path) -> bool:
    """Some, such as torch-scatter, do not declare it."""
    metadata = info / "METADATA"
    return bool(re.search(r"torch|\+pt\d", info.name)) or (
        metadata.is_file() and _NEEDS_TORCH.search(metadata.read_bytes()) is not None
    )
